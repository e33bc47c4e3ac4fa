"""The model card of an export: where it came from, how good it is, and how to load it."""

import json
from collections.abc import Sequence
from pathlib import Path

from orchestrator.engines.translator import BEAM
from orchestrator.languages import english_name, primary
from orchestrator.overlays.view import View
from orchestrator.store.licences import Licence
from orchestrator.store.models import StoredModel

_TRANSFORMERS = """\
from transformers import {auto_class}, {tokenizer_class}

folder = {folder!r}
tokenizer = {tokenizer_class}.from_pretrained(folder)
model = {auto_class}.from_pretrained(folder)
"""
_PEFT = """\
from peft import PeftConfig, PeftModel
from transformers import {auto_class}, AutoTokenizer, GenerationConfig

folder = {folder!r}
tokenizer, config = AutoTokenizer.from_pretrained(folder), PeftConfig.from_pretrained(folder)
base = {auto_class}.from_pretrained(
    config.base_model_name_or_path, revision=config.revision, dtype={dtype!r}
)
base.generation_config = GenerationConfig.from_pretrained(folder)
model = PeftModel.from_pretrained(base, folder)
"""
_GENERATE = """

def translate(sentence, beam={beam}):
    inputs = tokenizer(sentence, return_tensors="pt")
    length = inputs.input_ids.numel()
    limit = {limit}
    output = model.generate(**inputs, num_beams=beam, max_length={given} + limit)
    return tokenizer.decode(output[0, {given} :], skip_special_tokens=True)
"""
_CTRANSLATE2 = """\
import ctranslate2
from tokenizers import Tokenizer

folder = {folder!r}
tokenizer = Tokenizer.from_file(folder + "/tokenizer.json")
model = ctranslate2.{engine}(folder, compute_type={precision!r})


def translate(sentence, beam={beam}):
    tokens = [tokenizer.id_to_token(i) for i in tokenizer.encode(sentence).ids]
    length = len(tokens)
    limit = {limit}
"""
_TRANSLATE_BATCH = """\
    [result] = model.translate_batch(
        [tokens], {prefix}beam_size=beam, length_penalty={penalty}, max_decoding_length=limit
    )
    return tokenizer.decoder.decode(result.hypotheses[0])
"""
_GENERATE_BATCH = """\
    [result] = model.generate_batch(
        [tokens],
        beam_size=beam,
        length_penalty={penalty},
        min_length=1,
        max_length=limit,
        include_prompt_in_result=False,
        end_token=[tokenizer.id_to_token(i) for i in {ends}],
        return_end_token=True,
    )
    return tokenizer.decoder.decode(result.sequences[0])
"""
# By `Architecture.task`: CTranslate2's class and call, and how many tokens `generate` gives back.
_CALLS = {
    "SEQ_2_SEQ_LM": ("Translator", _TRANSLATE_BATCH, "1"),
    "CAUSAL_LM": ("Generator", _GENERATE_BATCH, "length"),
}
_PROMPT = """
With the checkpoint's own tokenizer, as on a server with several adapters, give it this prompt
and no other, with the sentence for `{{text}}`:

```json
{prompt}
```

Tokenise it with `add_special_tokens=False`, and stop at a line feed or at token {end}. By that
route a sentence that spells a control token becomes one, so remove such text first.
"""
_CARD = """\
---
language: ["{languages[0]}", "{languages[1]}"]
library_name: {layout}
{licence}pipeline_tag: translation
---

# {label}: {source} to {target}

Exported by Lingraft. {origin} This version {standing}.

## Use

```python
{code}```

Give it one sentence at a time. The tokenizer encodes {source}, with the tokens that select the
direction, and decodes {target}.
{prompt}
## Scores

{scores}
"""


def model_card(
    model: StoredModel, number: int, view: View, names: Sequence[str], layout: str, folder: Path
) -> str:
    direction, assessment = view.direction, model.ancestry(number)[-1].assessment
    forced = [names[row] for row in view.frame.start[1:]]
    engine, call, given = _CALLS[view.architecture.family.peft_task]
    loading = {"transformers": _TRANSFORMERS, "peft": _PEFT}
    slope, offset = view.output_growth
    offset += slope * (len(view.frame.around([])) - sum(map(len, view.input_frame)))
    wanted = f"{slope} * length {'-' if offset < 0 else '+'} {abs(offset)}"
    prompt = view.vocabulary.framing.whole_prompt(direction) if layout == "peft" else None
    dtype = view.architecture.precision
    compute_type = dtype if dtype == "float32" else "default"  # as saved, if the device has that
    code = (loading[layout] + _GENERATE if layout in loading else _CTRANSLATE2 + call).format(
        auto_class=view.architecture.family.auto_class,
        tokenizer_class=view.architecture.family.tokenizer_class,
        engine=engine,
        given=given,
        ends=view.ends,
        folder=str(folder.resolve()),
        beam=BEAM,
        penalty=view.length_penalty,
        limit=f"min({view.vocabulary.framing.positions} - {given}, 1 << ({wanted}).bit_length())",
        dtype=dtype,
        precision="int8" if assessment.is_direct_in_int8(direction) else compute_type,
        prefix=f"[{forced!r}], " if forced else "",
    )
    scores = [
        f"- {split}, {score.sentences} sentences, beam {BEAM}: BLEU {score.bleu:.1f} "
        f"(`{score.bleu_signature}`), chrF {score.chrf:.1f}"
        for split in assessment.scores
        if (score := assessment.direct(split).get(str(direction)))
    ]
    if warning := assessment.test_warnings.get(str(direction)):
        scores.append(f"- Warning: {warning}.")
    licence = Licence.of(model, model.version(number))
    stated = licence.names if licence else ()
    names_in_json = json.dumps(stated[0] if len(stated) == 1 else stated)
    return _CARD.format(
        languages=[primary(language) for language in direction],
        layout=layout,
        label=model.label(number),
        source=english_name(direction.source),
        target=english_name(direction.target),
        licence=f"license: {names_in_json}\n" if stated else "",
        origin=licence or "It was trained from scratch.",
        standing=model.standing(number).predicate,
        code=code,
        prompt=_PROMPT.format(prompt=json.dumps(prompt, ensure_ascii=False), end=view.ends[0])
        if prompt
        else "",
        scores="\n".join(scores) or "This direction has no validation or test text.",
    )

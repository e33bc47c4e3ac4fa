"""SmolLM2 learns Czech from Multi30k: `jobs/plans/smollm2.yaml` beside transformers with PEFT.

    python benchmarks/causal.py MULTI30K FOLDER [prompted] [lingraft] [peer]

The peer takes twice the steps of the plan, each of as many sentence pairs. All three are scored
on the first lines of the 2016 test set, with beam 4, and that is not timed.
"""

import argparse
import os
import random
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from races.by_hand import IGNORED, RANK
from races.workload import Workload, command
from sacrebleu import corpus_bleu, corpus_chrf
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
)

import orchestrator
from orchestrator.languages import Pair
from orchestrator.plan.loader import load_plan
from orchestrator.store.models import Store
from orchestrator.workspace.workspace import Workspace

PLAN = Path(__file__).parents[1] / "jobs" / "plans" / "smollm2.yaml"
_TEST_LINES = 200
_PROMPTED_LINES = 25  # untrained, it often writes on to its limit, which is slow
_PEER_RATE = 2e-3
_BATCH_SENTENCES = 16
# As the system's message, it takes the place of the template's own, which is longer.
_INSTRUCTION = {"role": "system", "content": "Translate from English to Czech."}


def prompted(workload: Workload, sources: list[str]) -> tuple[list[str], float]:
    """The checkpoint as it is, under Lingraft's default prompt."""
    for code, line in zip(("en", "cs"), workload.pairs("val", "en", "cs")[0], strict=True):
        (workload.folder / f"one.{code}").write_text(line, encoding="utf-8")
    corpus = {"languages": ["en", "cs"], "directions": ["en-cs"], "valid": "one"}
    workload.make("prompted", {"pretrained": load_plan(PLAN).base.pretrained, "corpora": [corpus]})
    model = orchestrator.load("prompted@1", store=workload.store)
    return model.translate(sources[:_PROMPTED_LINES], source="en", target="cs"), 0


def lingraft(workload: Workload, sources: list[str]) -> tuple[list[str], float]:
    """The whole of `lingraft run` is timed, from an empty store to the gate's verdict."""
    began = time.perf_counter()
    subprocess.run(command("run", PLAN, "--store", workload.store), check=False)
    seconds = time.perf_counter() - began
    model = orchestrator.load(f"{load_plan(PLAN).model}@2", store=workload.store)
    return model.translate(sources, source="en", target="cs"), seconds


def peer(workload: Workload, sources: list[str]) -> tuple[list[str], float]:
    """Loading and training are timed. Imports are not, and it validates nothing."""
    name = str(load_plan(PLAN).base.pretrained)
    steps, sentences = _budget(workload)
    steps *= 2
    pairs = random.Random(1).sample(workload.pairs("train", "en", "cs"), steps * sentences)
    began = time.perf_counter()
    tokenizer = AutoTokenizer.from_pretrained(name)
    lora = LoraConfig(
        task_type="CAUSAL_LM", r=RANK, lora_alpha=2 * RANK, target_modules="all-linear"
    )
    network: Any = get_peft_model(AutoModelForCausalLM.from_pretrained(name, dtype="float32"), lora)
    arguments = TrainingArguments(
        output_dir=str(workload.folder),
        max_steps=steps,
        per_device_train_batch_size=sentences,
        train_sampling_strategy="group_by_length",
        learning_rate=_PEER_RATE,
        warmup_steps=steps // 10,
        adam_beta2=0.98,
        save_strategy="no",
        logging_steps=10,
        report_to=[],
        disable_tqdm=True,
    )
    examples = [_example(tokenizer, pair) for pair in pairs]
    Trainer(network, arguments, DataCollatorForSeq2Seq(tokenizer), examples).train()
    seconds = time.perf_counter() - began
    print(f"peer: {steps} steps of {sentences} pairs in {seconds:.0f} s", flush=True)
    network.save_pretrained(workload.folder / "peer")
    return _generate(network.merge_and_unload().eval(), tokenizer, sources), seconds


def _budget(workload: Workload) -> tuple[int, int]:
    """The steps of Lingraft's finished run, and the mean number of pairs in one."""
    model = Store.at(workload.store).model(load_plan(PLAN).model)
    version = model.version(2)
    data = model.data_stage(version)
    assert data
    [text] = Workspace(model, (1,), data).inputs(0).data.train
    settings = load_plan(PLAN).episodes[0].training
    # A batch ends with the pair that fills it, so it has half a pair more.
    return settings.max_steps, round(
        settings.batch_tokens / (text.targets.lengths.mean() + 1) + 0.5
    )


def _prompt(tokenizer: Any, source: str) -> list[int]:
    messages = [_INSTRUCTION, {"role": "user", "content": source}]
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids)


def _example(tokenizer: Any, pair: Pair) -> dict[str, list[int]]:
    """The loss is on the completion alone."""
    prompt, reply = (
        _prompt(tokenizer, pair[0]),
        [*tokenizer.encode(pair[1]), tokenizer.eos_token_id],
    )
    return {"input_ids": prompt + reply, "labels": [IGNORED] * len(prompt) + reply}


@torch.inference_mode()
def _generate(network: Any, tokenizer: Any, sources: Sequence[str]) -> list[str]:
    order, outputs = sorted(sources, key=len), dict[str, str]()
    for first in range(0, len(order), _BATCH_SENTENCES):
        batch = order[first : first + _BATCH_SENTENCES]
        prompts = {"input_ids": [_prompt(tokenizer, source) for source in batch]}
        inputs = tokenizer.pad(prompts, padding_side="left", return_tensors="pt").to(network.device)
        limit = 4 * max(len(tokenizer.encode(source)) for source in batch)
        ids = network.generate(**inputs, num_beams=4, early_stopping=True, max_new_tokens=limit)
        replies = tokenizer.decode(ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
        outputs.update(zip(batch, replies, strict=True))
    return [outputs[source] for source in sources]


def main() -> None:
    entrants = {entrant.__name__: entrant for entrant in (prompted, lingraft, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("entrants", nargs="*", default=list(entrants))
    options = parser.parse_args()
    workload = Workload(options.data.resolve(), options.folder.resolve())
    workload.folder.mkdir(parents=True, exist_ok=True)
    os.environ["MULTI30K"] = str(workload.data)
    pairs = workload.pairs("test_2016_flickr", "en", "cs")[:_TEST_LINES]
    sources, references = zip(*pairs, strict=True)
    for name in options.entrants:
        outputs, seconds = entrants[name](workload, list(sources))
        (workload.folder / f"{name}.cs").write_text("\n".join(outputs), encoding="utf-8")
        for lines in sorted({_PROMPTED_LINES, len(outputs)}):
            texts = outputs[:lines], [references[:lines]]
            scores = f"BLEU {corpus_bleu(*texts).score:.1f}, chrF {corpus_chrf(*texts).score:.1f}"
            print(f"{name}, {seconds:.0f} s: {scores} on {lines} lines", flush=True)


if __name__ == "__main__":
    main()

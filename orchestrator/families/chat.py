"""The vocabulary of a causal checkpoint: its tokenizer, and its chat template as a prompt.

The template is rendered once, with the plan's `prompt` as the user's message and the placeholders
left in. So a sentence never passes through it, and translating needs no transformers.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from orchestrator.errors import InputError
from orchestrator.families.prompts import known_prompt
from orchestrator.languages import Direction, closest
from orchestrator.plan.entry import Base
from orchestrator.vocabulary.framing import TEXT, Framing
from orchestrator.vocabulary.tokenizer import TokenizerJson, split_at
from orchestrator.vocabulary.vocabulary import Language, Vocabulary, ranges_of

# The sentence comes last, so that all before it is computed once for a whole batch.
CHAT_PROMPT = "Translate from {source} to {target}. Answer with the translation alone.\n{text}"
PLAIN_PROMPT = "Translate from {source} to {target}.\n{source}: {text}\n{target}: "

_MOST_POSITIONS = 2048
_LEAST_ROOM = 16  # tokens for a sentence
_CONTROL = re.compile(r"<\|.+\|>|</?think>|<unused\d+>")
_REPLY = "{reply}"
_SENTENCE = "A dog sleeps."
_ENDS_A_TURN = re.compile("end|eot")  # in the name of a control token
_DAY = "26 Jul 2024"  # for Llama 3's template, which would otherwise state today's


def chat_vocabulary(config: Any, tokenizer: Any, base: Base) -> Vocabulary:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or type(backend.model).__name__ != "BPE":
        raise InputError("its tokenizer is not a BPE model in a tokenizer.json")
    controls = {
        token.content: row
        for row, token in backend.get_added_tokens_decoder().items()
        if token.special or _is_control(token.content, str(tokenizer.chat_template))
    }
    stated = base.prompt or known_prompt(str(base.pretrained), str(tokenizer.chat_template))
    prompt, reply_lead, end = _rendered(tokenizer, controls, stated)
    # Many have no token for <unk> or for padding, and any that is otherwise unused will do.
    unused = (row for name, row in controls.items() if name not in prompt)
    idle = [row for row in unused if row != end and row < config.vocab_size]
    if not idle:
        raise InputError("its tokenizer has no special token to spare for padding")
    unknown = tokenizer.unk_token_id if tokenizer.unk_token_id in idle else min(idle)

    plain = TokenizerJson.adopt(backend, unknown, controls, in_prompt=True)
    plain = replace(plain, pieces={p: n for p, n in plain.pieces.items() if n < config.vocab_size})
    stored = _as_stored(prompt, backend, controls)
    reader = replace(plain, lead=" " if f" {TEXT}" in stored else "", trail=_trail(stored, plain))
    is_alike = (reader.lead, reader.trail) == (reply_lead, "")
    writer = reader if is_alike else replace(plain, lead=reply_lead)
    texts = {row: backend.decoder.decode([piece]) for piece, row in plain.pieces.items()}
    breaks = {row: text.partition("\n")[2] for row, text in texts.items() if "\n" in text}
    outputs = ranges_of([end, *(row for row in texts if not breaks.get(row, "").strip())])
    framing = Framing(
        scheme="chat",
        unknown=unknown,
        pad=unknown,
        end=end,
        start=end,
        positions=_positions(config),
        prompt=stored,
        full_names=True,
        line_ends=tuple(row for row, rest in breaks.items() if not rest.strip()),
    )
    languages = _languages(base, Language(reader, writer, output_ranges=outputs))
    vocabulary = Vocabulary(languages, config.vocab_size, framing)
    _check_prompt(vocabulary, prompt, tokenizer)
    return vocabulary


def _is_control(added: str, template: str) -> bool:
    """Qwen's <think> is one without being marked as special, and Gemma's <b> is none."""
    return bool(_CONTROL.fullmatch(added)) or (added.startswith("<") and added in template)


def _trail(prompt: str, tokenizer: TokenizerJson) -> str:
    """The line feeds after the sentence, where a full stop would join them, as in Qwen."""
    after = prompt.partition(TEXT)[2]
    rest = after.lstrip("\n")
    feeds = after.removesuffix(rest)
    together, sentence, alone = tokenizer.encode_all([_SENTENCE + feeds, _SENTENCE, feeds])
    return feeds if rest and together != sentence + alone else ""


def _positions(config: Any) -> int:
    """A sliding window that spans the whole sequence is the same as none."""
    window = getattr(config, "sliding_window", None) or _MOST_POSITIONS
    return int(min(config.max_position_embeddings, window, _MOST_POSITIONS))


def _languages(base: Base, spelled: Language) -> dict[str, Language]:
    """English, in which the prompt is, and those of the base's corpora."""
    languages = {"en": spelled}
    for direction in (used for corpus in base.corpora for used in corpus.used_directions):
        source = closest(direction.source, languages) or direction.source
        languages[source] = replace(languages.get(source, Language()), reader=spelled.reader)
        target = closest(direction.target, languages) or direction.target
        languages[target] = replace(spelled, reader=languages.get(target, Language()).reader)
    return languages


def _rendered(
    tokenizer: Any, controls: Mapping[str, int], stated: str | None
) -> tuple[str, str, int]:
    """The whole prompt, the space between it and the reply if any, and the token after a reply."""
    message = stated or (CHAT_PROMPT if tokenizer.chat_template else PLAIN_PROMPT)
    message += "" if TEXT in message else TEXT
    if message.count(TEXT) > 1:
        raise InputError(f"the plan's prompt has {TEXT} more than once")
    if tokenizer.chat_template and not _controls_in(message, controls):
        prompt, dialogue = _in_template(tokenizer, message)
        before_reply, _, after_reply = dialogue.partition(_REPLY)
        ends = [controls[name] for name in _controls_in(after_reply, controls)]
    else:  # as it is written
        start = tokenizer.bos_token if tokenizer.bos_token_id in tokenizer("a").input_ids else ""
        space = " " if start and tokenizer.tokenize("A") != ["A"] else ""  # that begins a text
        before_reply = prompt = message if message.startswith(start) else start + space + message
        later = _controls_in(prompt.partition(TEXT)[2], controls)
        ends = [controls[name] for name in later if _ENDS_A_TURN.search(name)]
    if (end := next(iter(ends), tokenizer.eos_token_id)) is None:
        raise InputError("its tokenizer names no token that ends a text")
    if prompt.rfind("<think>") > prompt.rfind("</think>"):
        raise InputError(
            "its prompt makes it think aloud first; use a variant that does not, or under base "
            "give the whole prompt, ending in </think> and an empty line"
        )
    prompt = prompt.rstrip(" ")
    prompt += "\n" if prompt.endswith(TEXT) else ""
    return prompt, " " if before_reply.endswith(" ") else "", end


def _in_template(tokenizer: Any, message: str) -> tuple[str, str]:
    """The template around the message, without and with a reply."""
    asked = [{"role": "user", "content": message}]
    answered = [*asked, {"role": "assistant", "content": _REPLY}]
    options = {"tokenize": False, "enable_thinking": False, "date_string": _DAY}
    try:
        prompt = tokenizer.apply_chat_template(asked, add_generation_prompt=True, **options)
        dialogue = tokenizer.apply_chat_template(answered, **options)
    except TemplateError as error:
        fault = f"refuses a plain message ({error})"
    else:
        if prompt.count(TEXT) == 1:
            return prompt, dialogue
        fault = "does not hold the message exactly once"
    raise InputError(
        f"its chat template {fault}; under base, give the whole prompt, with its control "
        f"tokens and {TEXT}"
    )


def _controls_in(text: str, controls: Collection[str]) -> list[str]:
    return split_at(controls, text)[1::2]


def _as_stored(prompt: str, backend: Any, controls: Collection[str]) -> str:
    """For `TokenizerJson.frame`, with the spaces that the checkpoint's tokenizer would add."""

    def gets_space(control: str) -> bool:
        last: str = backend.encode(f"{control}A", add_special_tokens=False).tokens[-1]
        return last != "A"

    parts = ["", *split_at(controls, prompt)]
    return "".join(
        f"{control} {text}" if text[:1] not in ("", " ") and gets_space(control) else control + text
        for control, text in zip(parts[::2], parts[1::2], strict=True)
    )


def _check_prompt(vocabulary: Vocabulary, prompt: str, tokenizer: Any) -> None:
    """A prompt that is tokenised in parts must come out as transformers tokenises it whole."""
    direction = Direction("en", "de")
    frame, sentence = (
        vocabulary.frame(direction),
        vocabulary.source_tokenizer("en").encode(_SENTENCE),
    )
    whole = vocabulary.framing.changed(prompt=prompt).prompt_for(direction).replace(TEXT, _SENTENCE)
    if [*frame.around(sentence), *frame.start] != tokenizer.encode(whole, add_special_tokens=False):
        raise InputError(
            "its tokenizer joins the sentence to the prompt around it; under base, give a prompt "
            f"that ends in {TEXT}, or goes on in a new line with some words"
        )
    if vocabulary.room(direction) < _LEAST_ROOM:
        raise InputError(
            f"its prompt leaves no room in {vocabulary.framing.positions} positions; "
            "under base, give a shorter prompt"
        )

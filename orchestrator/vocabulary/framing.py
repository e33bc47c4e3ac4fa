"""The special tokens around a sentence, which tell a model the direction to translate in."""

import operator
from typing import Literal, NamedTuple

from pydantic import Field

from orchestrator.languages import Direction, english_name, full_name
from orchestrator.store.records import Record

Scheme = Literal[
    #                  encoder input          decoder starts with
    "own",  #          target X </s>          target
    "modular",  #      X </s>                 </s>                 M2, which needs no tags
    "codes",  #        source X </s>          </s> target          mBART-50, NLLB, M2M-100
    "codes_last",  #   X </s> source          </s> target          NLLB with legacy_behaviour
    "marian",  #       target? X </s>         <pad>
    "madlad",  #       ▁ target X </s>        <unk>                MADLAD-400, which is a T5
    "prompt",  #       prompt X </s>          <pad>                T5
    "chat",  #         none                   prompt X prompt      Llama, Qwen, Gemma
]

DEFAULT_PROMPT = "translate {source} to {target}: "
TEXT = "{text}"  # the sentence's place in a causal model's prompt


class Frame(NamedTuple):
    """The ids before and after the source, and those that the decoder is given.

    A causal model reads them all as one sequence, and `start` is the last token of its prompt.
    """

    before: tuple[int, ...]
    after: tuple[int, ...]
    start: tuple[int, ...]

    def around(self, source: list[int]) -> list[int]:
        return [*self.before, *source, *self.after]


class Framing(Record):
    """A model family's special tokens. The defaults are those of a base that Lingraft trains."""

    scheme: Scheme = "own"
    unknown: int = 0
    pad: int = 1
    end: int = 2
    start: int = 2
    positions: int = 1024  # the longest sequence, frame included
    split: bool = False  # whether the encoder and the decoder number their tokens differently
    prompt: str = DEFAULT_PROMPT
    prompts: dict[str, str] = {}  # by direction, where the checkpoint or an episode has its own
    # Prompts say "Spanish (Latin America)". Bases from before that keep "Spanish (419)".
    full_names: bool = Field(default=False, exclude_if=operator.not_)
    # Pieces that end a line, and with it the translation, as `end` does.
    line_ends: tuple[int, ...] = Field(default=(), exclude_if=operator.not_)

    @property
    def is_one_sequence(self) -> bool:
        """Whether the translation continues the source, as in a causal model."""
        return self.scheme == "chat"

    def usual_tokens(self, direction: Direction) -> int:
        """About how many tokens of a frame have to be computed for each sentence."""
        if self.scheme not in ("prompt", "chat"):
            return 2
        return 6 if self.prompt_for(direction) else 1

    @property
    def own_tables(self) -> bool:
        """Whether each language numbers its tokens from zero, in an embedding table of its own."""
        return self.scheme == "modular"

    @property
    def has_tags(self) -> bool:
        """Whether a new language gets a token that names it."""
        return self.scheme not in ("prompt", "chat", "modular")

    @property
    def forces_tag(self) -> bool:
        """Whether the target's tag is the decoder's first output."""
        return self.scheme in ("codes", "codes_last")

    def whole_prompt(self, direction: Direction) -> str | None:
        """A causal model's, with its control tokens and `TEXT`."""
        return self.prompt_for(direction) if self.is_one_sequence else None

    def prompt_for(self, direction: Direction) -> str:
        source, target = map(full_name if self.full_names else english_name, direction)
        filled = self.prompt.replace("{source}", source).replace("{target}", target)
        filled = filled.replace("{source_code}", direction.source)
        filled = filled.replace("{target_code}", direction.target)
        return self.prompts.get(str(direction), filled)

"""A corpus as a plan describes it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationError,
    WrapValidator,
    model_validator,
)

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical
from orchestrator.plan.settings import Count, Section

SPLITS = ("train", "valid", "test")


def _known_language(code: str) -> str:
    try:
        canonical(code)
    except InputError as error:
        raise ValueError(str(error)) from None
    return code


def _one_message(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Validate paths with one message, where pydantic gives one for each member of the union."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("should be a path, or a list of paths") from None


LanguageCode = Annotated[str, AfterValidator(_known_language)]
Location = Annotated[str, Field(min_length=1)]
Locations = Annotated[
    Location | Annotated[list[Location], Field(min_length=1)], WrapValidator(_one_message)
]


class CorpusSpec(Section):
    """Parallel text in two languages. Without `train` it is only scored."""

    languages: tuple[LanguageCode, LanguageCode]  # as spelled in the files' endings
    train: Locations | None = None
    valid: Locations | None = None
    test: Locations | None = None
    general: Locations | None = None  # text to stay good at, with or without translations
    glossary: Location | None = None  # it holds from this entry's version on
    directions: Annotated[list[str], Field(min_length=1)] | None = None
    columns: tuple[str, str] | None = None  # of a table, in the order of `languages`
    part: tuple[Count, Count] | None = None  # [2, 3]: of every three training lines, the second
    max_pairs: Count | None = None  # to train on
    held_out: Count | None = None  # how many training pairs become validation text, without `valid`
    strip_accelerators: bool = False  # reads `_File` and `E&xit` as `File` and `Exit`
    keep_noise: bool = False  # trains on the pairs that seem misaligned or in another language

    _pair: Direction | None = PrivateAttr(None)

    @property
    def pair(self) -> Direction:
        """The two languages as the model names them, in the order of the columns."""
        return self._pair or Direction(*map(canonical, self.languages))

    @property
    def used_directions(self) -> list[Direction]:
        """The directions that this corpus trains or scores."""
        spellings = (self.languages, tuple(map(canonical, self.languages)))
        return [
            Direction(*self.pair[::order])
            for order in (1, -1)
            if self.directions is None
            or any(_loose("-".join(s[::order])) in map(_loose, self.directions) for s in spellings)
        ]

    @property
    def selection(self) -> dict[str, Any]:
        """The keys that narrow or change the text, as far as they are set."""
        keys = {"part", "max_pairs", "held_out", "strip_accelerators", "keep_noise"}
        return self.model_dump(include=keys, exclude_defaults=True)

    def paths(self, split: str) -> list[str]:
        given = getattr(self, split) or []
        return [given] if isinstance(given, str) else list(dict.fromkeys(given))

    def narrowed(self, direction: Direction) -> Self:
        """This corpus for one of its directions."""
        return self.model_copy(update={"directions": [str(direction)]})

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        """This corpus under the names that a pretrained model has for its languages."""
        copy = self.model_copy()
        copy._pair = Direction(*(find(code) or canonical(code) for code in self.languages))
        if copy.pair.source == copy.pair.target:
            raise InputError(f"to this model, {' and '.join(self.languages)} are the same language")
        return copy

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.pair.source == self.pair.target:
            raise ValueError("the two languages are the same")
        if not (self.train or self.valid or self.test or self.general or self.glossary):
            raise ValueError("give at least one of train, valid, test, general and glossary")
        if {*self.paths("train")} & {*self.paths("valid"), *self.paths("test")}:
            raise ValueError("train is also named as valid or test; leave valid out to hold it out")
        if self.directions and len(self.used_directions) != len(set(self.directions)):
            raise ValueError(f"directions can only be {self.pair} and {self.pair.reverse}")
        narrowing = [key for key in self.selection if key != "strip_accelerators"]
        if narrowing and not self.train:
            raise ValueError(f"{' and '.join(narrowing)} can only narrow train, which is absent")
        if self.held_out and self.valid:
            raise ValueError("held_out takes validation text from train; remove it, or valid")
        if self.part and self.part[0] > self.part[1]:
            raise ValueError("write part as [which, of how many], such as [2, 3]")
        return self


def non_sharing(corpora: Sequence[CorpusSpec]) -> list[CorpusSpec]:
    """Parts of a multi-parallel text, such that no language gets a line twice (Lyu et al. 2020).

    Pairs that play in the same round of a round-robin tournament have no language in common, so
    they may have the same part.
    """
    pairs = [corpus.pair for corpus in corpora if corpus.train]
    seats = list(dict.fromkeys(code for pair in pairs for code in pair))
    rounds = len(seats) - 1 + len(seats) % 2

    def round_of(pair: Direction) -> int:
        first, second = sorted(map(seats.index, pair))
        return (first + (first if second == rounds else second)) % rounds

    used = list(dict.fromkeys(map(round_of, pairs)))
    return [
        corpus.model_copy(update={"part": (used.index(round_of(corpus.pair)) + 1, len(used))})
        if corpus.train and not corpus.part
        else corpus
        for corpus in corpora
    ]


def _loose(direction: str) -> str:
    return direction.lower().replace("_", "-")

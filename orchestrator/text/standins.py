"""Stand-ins: short names such as X1, which a model copies, in the place of protected spans."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.languages import Pair
from orchestrator.text.counts import counts_one, is_count
from orchestrator.text.scripts import has_words, is_in_word
from orchestrator.text.spans import Span, SpanFinder
from orchestrator.vocabulary.shown_terms import shown

Style = Callable[[], Iterator[str]]

_LIKE_A_NAME = re.compile(r"(?:([Xx]) ?)?(\d+)")
_LETTERED = re.compile(r"(?<![A-Za-z0-9])X(?: ?\d+|(?![\w-]))")


def letters() -> Iterator[str]:
    return (f"X{number}" for number in itertools.count(1))


def strays(plain: str, output: str) -> list[str]:
    """Stand-ins that a model has made up, or has begun and not finished."""
    given = {name.replace(" ", "") for name in _LETTERED.findall(plain.upper())}
    names = (name.replace(" ", "") for name in _LETTERED.findall(output))
    return [name for name in names if name not in given and (given or name != "X")]


def numerals() -> Iterator[str]:
    """Stand-ins for a model that does not copy `letters`, too large to be spelled out."""
    return map(str, itertools.count(41))


def _plural_counts() -> Iterator[str]:
    """Numerals that take the usual plural, as 41 and 42 do not in Russian."""
    return (str(number) for number in itertools.count(45) if number % 10 >= 5)


@dataclass(frozen=True)
class Masked:
    """A sentence with stand-ins. Spans that touch each other share one."""

    source: str
    text: str
    groups: dict[str, list[Span]]  # by stand-in, in the order of the source

    @classmethod
    def of(cls, source: str, spans: Sequence[Span], style: Style | None = None) -> "Masked":
        """Without a `style`, a count gets a numeral and anything else a letter."""
        touching: list[list[Span]] = []
        for span in spans:
            if touching and touching[-1][-1].end == span.start:
                touching[-1].append(span)
            else:
                touching.append([span])
        taken = {letter.upper() + digits for letter, digits in _LIKE_A_NAME.findall(source)}

        def free(names: Iterable[str]) -> Iterator[str]:
            return (name for name in names if name not in taken and f"X{name}" not in taken)

        usual, plural, singular = free((style or letters)()), free(_plural_counts()), free("1")
        groups = {}
        for group in touching:
            [first, *others] = group
            if style or others or not is_count(source, first.start, first.end):
                groups[next(usual)] = group
            else:
                one = next(singular, None) if counts_one(source, first.end) else None
                groups[one or next(plural)] = group
        return cls(source, put_stand_ins(source, _places(groups)), groups)

    def showing(self, terms: Sequence[Span]) -> "Masked":
        """The sentence with the translations of these terms beside them."""
        beside = [(t.start, t.end, shown(self.source[t.start : t.end], t.written)) for t in terms]
        return replace(self, text=put_stand_ins(self.source, [*_places(self.groups), *beside]))

    def restore(self, output: str) -> tuple[str, list[Span]]:
        """The output with its spans back, and those that it lacks, repeats or has out of order."""
        if not self.groups:
            return output, []
        found = list(self._stand_ins.finditer(output))
        names = [match["name"].upper().replace(" ", "") for match in found]
        wrong = {name for name in self.groups if names.count(name) != 1}
        ordered = [n for n, group in self.groups.items() if any(s.is_ordered for s in group)]
        if [name for name in names if name in ordered] != ordered:
            wrong.update(ordered)
        parts, done = [], 0
        for match, name in zip(found, names, strict=True):
            parts += [output[done : match.start()], self._written(self.groups[name], match)]
            done = match.end()
        lost = [span for name in self.groups if name in wrong for span in self.groups[name]]
        return "".join(parts) + output[done:], lost

    def beside_stand_ins(self, output: str) -> str:
        """The output with its stand-ins blanked out."""
        return self._stand_ins.sub("\n", output) if self.groups else output

    @cached_property
    def _stand_ins(self) -> re.Pattern[str]:
        """A pattern for the stand-ins, also as x1 and X 1, but not the one in "box 1"."""
        names = "|".join(name.replace("X", r"(?:X|(?<![^\W\d])[Xx] ?)") for name in self.groups)
        return re.compile(rf"(?P<before> ?)(?<!\d)(?P<name>{names})(?!\d)(?P<after> ?)")

    def _written(self, group: list[Span], stand_in: re.Match[str]) -> str:
        """A stand-in's spans with the spaces around. They touch a word if they did: v{version}."""
        text = "".join(span.written for span in group)
        is_value = text.startswith(("%", "{"))  # %@ and {} have no letters, but stand for words
        is_mark = not (is_value or has_words(text)) or text.startswith(("<", "\\", "&", "[X"))
        source, output = self.source, stand_in.string
        sides = [  # what stands there in the source and in the output, read away from the span
            (source[: group[0].start][::-1], output[: stand_in.start()][::-1], stand_in["before"]),
            (source[group[-1].end :], output[stand_in.end() :], stand_in["after"]),
        ]
        before, after = ("" if _touches(old, new, is_mark) else space for old, new, space in sides)
        if group[-1].kind == "address" and output[stand_in.end() : stand_in.end() + 1].isalnum():
            after = " "  # or the next word would be part of it
        if group[0].kind == "term" and stand_in.start() == 0 and source[0].isupper():
            text = text[0].upper() + text[1:] if text.split()[0].islower() else text
        return before + text + after


def masked_pair(source: str, target: str, finder: SpanFinder) -> Pair:
    """Both sides with a stand-in for each opaque span that they have in common."""
    if not (spans := [span for span in finder(source) if not span.is_readable]):
        return source, target
    shared, places, rest = [], [], target
    for group in Masked.of(source, spans).groups.values():
        written = "".join(span.written for span in group)
        if (start := rest.find(written)) >= 0:
            rest = rest.replace(written, "\n" * len(written), 1)
            shared += group
            places.append((start, start + len(written)))
    masked = Masked.of(source, shared)
    named = [(*place, name) for place, name in zip(places, masked.groups, strict=True)]
    return masked.text, put_stand_ins(target, named)


def _places(groups: Mapping[str, Sequence[Span]]) -> list[tuple[int, int, str]]:
    return [(group[0].start, group[-1].end, name) for name, group in groups.items()]


def _touches(old: str, new: str, is_mark: bool) -> bool:
    """Whether a span that had the text `old` on one side is to touch the text `new` there.

    A mark that touched only a full stop must not be joined to a word that has moved behind it.
    """
    if not old[:1].strip():
        return False
    if is_mark:
        return has_words(old[0]) or not has_words(new[:1])
    return _word(old) == _word(new) != ""


def _word(text: str) -> str:
    return "".join(itertools.takewhile(is_in_word, text))


def put_stand_ins(text: str, places: Sequence[tuple[int, int, str]]) -> str:
    """Put a name at each start and end in `places`, kept apart from the words beside it."""
    parts, done = [], 0
    for start, end, name in sorted(places):
        before = " " if start > 0 and is_in_word(text[start - 1]) else ""
        after = " " if end < len(text) and is_in_word(text[end]) else ""
        parts += [text[done:start], before, name, after]
        done = end
    return "".join(parts) + text[done:]

"""Cutting a text into the sentences that a model takes, and putting their translations back."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sentencex

from orchestrator.data.text import normalize
from orchestrator.languages import Direction, primary

# A text is rendered twice: once to collect its sentences, and once with their translations.
Lookup = Callable[[str], str]

_UNSPACED = ("zh", "yue", "ja")
_BREAKS = (re.compile(r"[;:,] |[；：，、。]"), re.compile(" "))
_INSIDE_A_NAME = re.compile(r"[.?!][!-~]")  # as in java.util.List, or a URL
_LINE_BREAK = re.compile(r"(\r?\n)")


@dataclass(frozen=True)
class Segmenter:
    """`fits` says whether the model takes a sentence whole."""

    direction: Direction
    fits: Callable[[str], bool]

    def render(self, text: str, translate: Lookup) -> str:
        """Line breaks, indentation and whatever has no letter or digit stay as they are."""
        return "".join(self.render_line(line, translate) for line in _LINE_BREAK.split(text))

    def render_line(self, line: str, translate: Lookup) -> str:
        if not has_words(line):
            return line
        sentences = _split(normalize(line), primary(self.direction.source))
        parts = [part for sentence in sentences for part in self._fitting(sentence.strip())]
        space = "" if primary(self.direction.target) in _UNSPACED else " "
        body = space.join(translate(part) if has_words(part) else part for part in parts)
        return line[: len(line) - len(line.lstrip())] + body + line[len(line.rstrip()) :]

    def _fitting(self, sentence: str) -> Iterator[str]:
        """Halve an overlong sentence, at a clause or a word near its middle if there is one."""
        if len(sentence) < 2 or self.fits(sentence):
            yield from filter(None, [sentence])
            return
        middle = len(sentence) // 2
        for pattern in _BREAKS:
            ends = [m.end() for m in pattern.finditer(sentence, middle // 2, middle * 3 // 2)]
            if ends:
                middle = min(ends, key=lambda end: abs(end - len(sentence) // 2))
                break
        middle = min(middle, len(sentence) - 1)
        yield from self._fitting(sentence[:middle].strip())
        yield from self._fitting(sentence[middle:].strip())


def _split(line: str, language: str) -> list[str]:
    """The splitter only proposes places to cut, so it cannot lose or change a character."""
    plain = re.sub(r"\s", " ", line)  # it panics on a no-break space before a full stop
    try:
        proposed = sentencex.segment(language, plain)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # which is no Exception and has no import
            raise
        return [line]
    cuts, end = [0], 0
    for sentence in map(str.strip, proposed[:-1]):
        end = max(end, plain.find(sentence, end) + len(sentence))
        if not _INSIDE_A_NAME.match(plain, end - 1):
            cuts.append(end)
    return [line[start:stop] for start, stop in itertools.pairwise([*cuts, len(line)])]


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))

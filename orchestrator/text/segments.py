"""Cutting a text into the sentences that a model takes, and putting their translations back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction, primary
from orchestrator.text.rules import NO_RULES, TextRules
from orchestrator.text.scripts import has_words
from orchestrator.text.sentences import split_sentences
from orchestrator.text.sentinels import Sentinels
from orchestrator.text.spans import opaque_spans

Lookup = Callable[[str], str]  # from a sentence to its translation

_NO_SPACE_AFTER_SENTENCE = ("zh", "yue", "ja")
_BREAKS = (re.compile(r"[;:,] |[；：，、。]"), re.compile(" "))
_LAYOUT = re.compile(r"(\r?\n|\t)")
_FENCED_CODE = re.compile(
    r"(^[ \t]*(?:```|~~~)[^`\n]*\n.*?^[ \t]*(?:```|~~~))", re.MULTILINE | re.DOTALL
)
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u2060"))  # the soft hyphen and the word joiner


@dataclass(frozen=True)
class Segmenter:
    """Translates a text by sentences. `fits` says whether the model takes a sentence whole."""

    direction: Direction
    fits: Callable[[str], bool]
    rules: TextRules = NO_RULES
    is_known: Callable[[str], object] = lambda text: False  # to the memory, so that it stays whole

    def render(self, text: str, translate: Lookup) -> str:
        """Translate a text. Line breaks, tabs, indentation and fenced code stay as they are."""
        parts = _FENCED_CODE.split(text)
        for place in range(0, len(parts), 2):
            lines = _LAYOUT.split(parts[place])
            parts[place] = "".join(self.render_line(line, translate) for line in lines)
        return "".join(parts)

    def render_line(self, line: str, translate: Lookup) -> str:
        if not has_words(line):
            return line
        sentinels, pieces, done = Sentinels(line), [], 0
        for span in opaque_spans(line, self.rules):
            pieces += [line[done : span.start], sentinels.hide(span.written)]
            done = span.end
        plain = normalize(visible("".join(pieces) + line[done:]))
        is_whole = self.is_known(sentinels.reveal(plain))
        sentences = [plain] if is_whole else split_sentences(plain, primary(self.direction.source))
        parts = [
            part for sentence in sentences for part in self._fitting(sentence.strip(), sentinels)
        ]
        space = "" if primary(self.direction.target) in _NO_SPACE_AFTER_SENTENCE else " "
        body = space.join(translate(part) if has_words(part) else part for part in parts)
        return line[: len(line) - len(line.lstrip())] + body + line[len(line.rstrip()) :]

    def _fitting(self, sentence: str, sentinels: Sentinels) -> Iterator[str]:
        """Halve an overlong sentence, at a clause or a word near its middle if there is one."""
        whole = sentinels.reveal(sentence)
        if len(sentence) < 2 or self.fits(whole) or self.is_known(whole):
            yield from filter(None, [whole])
            return
        middle = len(sentence) // 2
        for pattern in _BREAKS:
            ends = [m.end() for m in pattern.finditer(sentence, middle // 2, middle * 3 // 2)]
            if ends:
                middle = min(ends, key=lambda end: abs(end - len(sentence) // 2))
                break
        middle = min(middle, len(sentence) - 1)
        yield from self._fitting(sentence[:middle].strip(), sentinels)
        yield from self._fitting(sentence[middle:].strip(), sentinels)


def visible(text: str) -> str:
    """The text without the marks that only say where a line may break."""
    return text if text.isascii() else text.translate(_INVISIBLE)

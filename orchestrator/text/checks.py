"""Signs that a model has failed: its output is empty, a copy, a loop or far too short."""

import re
from collections.abc import Iterator

from orchestrator.text.scripts import has_words, weighted_length
from orchestrator.text.warnings import TextWarning

_THRICE = re.compile(r"(.{1,60}?)\1{2,}")
_SHORTEST_LOOP = 10  # characters, so that "www" and "hahaha" are none
_SHORTEST_COPY = 3  # words
_MAX_GROWTH = 4
_MIN_SHARE = 1 / 3
_SLACK = 30  # characters; short sentences and their translations differ by more than any ratio
_QUOTED = 80  # characters of a sentence in a warning


def failures(source: str, output: str) -> Iterator[TextWarning]:
    if not has_words(output):
        yield TextWarning("empty", source[:_QUOTED])
    elif _is_copy(source, output):
        yield TextWarning("untranslated", source[:_QUOTED])
    elif (loop := _loop(output, _SHORTEST_LOOP)) and not _repeats_likewise(source, loop):
        yield TextWarning("looping", loop[:_QUOTED])
    elif weighted_length(output) > _MAX_GROWTH * weighted_length(source) + _SLACK:
        yield TextWarning("looping", output[:_QUOTED])
    elif weighted_length(source) > _SLACK and weighted_length(
        output
    ) < _MIN_SHARE * weighted_length(source):
        yield TextWarning("short", source[:_QUOTED])


def _is_copy(source: str, output: str) -> bool:
    """Whether the output repeats the source. Names and titles may, so only lower case counts."""
    words = re.findall(r"\w+", source)
    return words == re.findall(r"\w+", output) and sum(map(str.islower, words)) >= _SHORTEST_COPY


def _repeats_likewise(source: str, loop: str) -> bool:
    """Whether the source has that very stretch, such as 1000000000, or repeats words itself."""
    return loop in source.lower() or bool(
        _loop(re.sub(r"[\W\d]+", " ", source), _SHORTEST_LOOP // 2)
    )


def _loop(text: str, shortest: int) -> str | None:
    """A stretch that is the same thing three times or more in a row."""
    repeats = (match[0] for match in _THRICE.finditer(f"{text.lower()} "))
    return next((stretch.strip() for stretch in repeats if len(stretch) >= shortest), None)

"""Message keys, such as `cart.empty_title`, which some catalogues have in place of source text."""

import re
from collections.abc import Sequence

from orchestrator.languages import Pair

_LONGEST = 200  # characters
_MIN_KEYS = 3  # for a verdict on a whole file
_KEY = re.compile(r"[A-Za-z][A-Za-z0-9-]++(?:(?:[._]|::?)[A-Za-z0-9-]{2,}+)++")
_NAME = re.compile(r"[^\s._]++(?:[._][^\s._]++)++")
# These may also be words: `sign-in`, `signIn`, `LOGIN`, `1042`.
_POSSIBLE_KEY = re.compile(r"\w++(?:[-._:/]++\w++)++|\w*[a-z][A-Z_]\w*|[A-Z\d_]+", re.ASCII)


class KeyAsSource(str):
    """An empty side in place of the source of an entry, in a catalogue whose sources are keys."""


def has_key(pair: Pair) -> bool:
    """Whether one side can only be a key, and the other is text that does not just repeat it."""
    first, second = pair
    return _is_key_of(first, second, _KEY) or _is_key_of(second, first, _KEY)


def are_keyed(pairs: Sequence[Pair]) -> bool:
    """Whether most of a catalogue's sources are keys, so that `title` among them is one too."""
    count = sum(_is_key_of(source, target, _POSSIBLE_KEY) for source, target in pairs)
    return count >= _MIN_KEYS and count > len(pairs) / 2


def _is_key_of(key: str, text: str, shape: re.Pattern[str]) -> bool:
    if " " in key or len(key) > _LONGEST or not shape.fullmatch(key):
        return False
    # Both sides are so with a file's name or an abbreviation, translated or not.
    is_alike = text.isupper() or _NAME.fullmatch(text) or shape.fullmatch(text[:_LONGEST])
    return not is_alike and key.lower() not in text.lower()

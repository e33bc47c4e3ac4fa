"""A segment apart from its variables, which are its placeholders and numbers.

Two segments with the same template are an exact match, if the variables can be carried over.
"""

import re
from collections import Counter
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.plural import PluralRule

from orchestrator.formats.lines import normalize
from orchestrator.formats.placeholders import CHOICE, NAMED, POSITIONAL
from orchestrator.languages import primary
from orchestrator.text.scripts import is_in_word
from orchestrator.text.segments import visible
from orchestrator.text.sentinels import MOVABLE

_PLACEHOLDERS = "|".join([*NAMED, *POSITIONAL, f"[{chr(MOVABLE[0])}-{chr(MOVABLE[-1])}]"])
# The look-ahead passes over letters and spaces, so that no alternative is tried there.
_VARIABLE = re.compile(
    rf"(?=[^\w\s]|\d)(?:{_PLACEHOLDERS}|(?P<number>(?<![A-Za-z\d])[0-9]{{1,18}}(?![A-Za-z\d])))"
)
_POSITIONAL = re.compile("|".join(POSITIONAL))
_PLACEHOLDER_MARK, _NUMBER_MARK = "\0", "\1"
_CLOCK = re.compile(r"\d ?[ap]\.?m\b", re.IGNORECASE)  # 12 pm is 12:00, but 7 pm is not 7:00
_LAYOUT = re.compile(r"[\r\n\t]+")


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves only words. In Chinese each character is one."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        stands_alone = character.isalnum() or character in (_PLACEHOLDER_MARK, _NUMBER_MARK)
        spaced = f" {character} " if stands_alone else " "
        return self.setdefault(code, character if is_in_word(character) else spaced)


_SPACING = _Spacing()


def template(text: str) -> str:
    plain = normalize(visible(text))
    if CHOICE.search(plain):  # an ICU plural looks like a placeholder, but holds text
        return plain
    return _VARIABLE.sub(lambda v: _NUMBER_MARK if v["number"] else _PLACEHOLDER_MARK, plain)


def words(template: str) -> list[str]:
    """What near matches are compared by: no case, no punctuation, and all numbers alike."""
    return template.casefold().translate(_SPACING).split()


def with_variables(source: str, target: str, text: str, language: str) -> str | None:
    """A stored `target` with the variables of `text`, which has the template of its `source`.

    None if that would not be a safe translation of it.
    """
    layout = _LAYOUT.findall(text.strip())
    if layout and layout != _LAYOUT.findall(source.strip()):
        return None
    target = target.strip()
    if not layout and _LAYOUT.search(target):  # one line must stay one line
        target = normalize(target)
    old, new = (_variables(normalize(visible(side))) for side in (source, text))
    if old == new:
        return target
    if len(old) != len(new):
        return None
    replacements, written = dict(zip(old, new, strict=True)), _variables(target)
    # A translator may have converted a unit, or ordered the placeholders as `%s` cannot be.
    if [replacements[variable] for variable in old] != new or Counter(written) != Counter(old):
        return None
    if written != old and any(map(_POSITIONAL.fullmatch, new)):
        return None
    if _CLOCK.search(text) or not all(_agree_alike(*one, language) for one in replacements.items()):
        return None
    filled = _VARIABLE.sub(lambda found: replacements[found[0]], target)
    return filled if filled.count("'{") == target.count("'{") else None  # which ICU reads as text


def _variables(text: str) -> list[str]:
    return [found[0] for found in _VARIABLE.finditer(text)]


def _agree_alike(old: str, new: str, language: str) -> bool:
    """Whether two variables take the same plural form, as 2 and 5 do not in Czech."""
    if old == new or not old.isdigit():
        return True
    rule = _plural_rule(language)
    return rule is not None and rule(int(old)) == rule(int(new))


@cache
def _plural_rule(language: str) -> PluralRule | None:
    try:
        return Locale.parse(primary(language)).plural_form
    except (UnknownLocaleError, ValueError):
        return None

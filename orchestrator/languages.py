"""Language codes and translation directions."""

from collections.abc import Collection
from typing import NamedTuple

from babel import Locale
from babel.core import get_locale_identifier, parse_locale

from orchestrator.errors import InputError

_ENGLISH = Locale("en")


def canonical(code: str) -> str:
    """Spell a language as BCP 47 does: `PT_br` becomes `pt-BR`."""
    try:
        language, territory, script, variant = parse_locale(code.replace("-", "_"))[:4]
    except ValueError:
        language = territory = script = variant = None
    if (
        language not in _ENGLISH.languages
        or (territory and territory not in _ENGLISH.territories)
        or (script and script not in _ENGLISH.scripts)
    ):
        named = [key for key, name in _ENGLISH.languages.items() if name.lower() == code.lower()]
        remedy = f"write {named[0]}" if named else "use a code such as cs, pt-BR or zh-Hant"
        raise InputError(f"unknown language {code!r}; {remedy}")
    return get_locale_identifier((str(language), territory, script, variant), sep="-")


def primary(code: str) -> str:
    """The language without script or region: `pt` for `pt-BR`."""
    return code.partition("-")[0]


def english_name(code: str) -> str:
    """`Czech` for `cs`, `Portuguese (BR)` for `pt-BR`."""
    language, _, rest = code.partition("-")
    return str(_ENGLISH.languages[language]) + (f" ({rest})" if rest else "")


class Direction(NamedTuple):
    """From one language into another."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)

    def within(self, languages: Collection[str]) -> bool:
        return self.source in languages and self.target in languages

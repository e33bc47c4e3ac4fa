"""Language codes and translation directions."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from babel import Locale, localedata
from babel.core import get_global, parse_locale

from orchestrator.errors import InputError

Pair = tuple[str, str]  # a text and its translation

_ENGLISH = Locale("en")

# Codes under which models file a language that users know by another, mostly a macrolanguage.
_SAME = {"fil": "tl", "nb": "no", "pbt": "ps", "quy": "qu", "fuv": "ff"}
# What Trados, .NET and other tools write where no standard does.
_TOOL_CODES = {
    "es-em": "es-ES",
    "es-es-tradnl": "es-ES",
    "es-xl": "es-419",
    "no-ny": "nn-NO",
    "zh-chs": "zh-Hans",
    "zh-cht": "zh-Hant",
}
_MODIFIER_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva"}  # as in sr@latin
_ROLES = ("tgt", "trg")  # languages in ISO 639-3, but far more often short for "target"


class _Code(NamedTuple):
    language: str
    script: str | None = None
    territory: str | None = None
    variant: str | None = None

    def __str__(self) -> str:
        return "-".join(filter(None, self))

    @classmethod
    def parse(cls, code: str) -> "_Code":
        language, territory, script, variant = parse_locale(bare(code).replace("-", "_"))[:4]
        return cls(language, script, territory, variant)

    def likely(self) -> "_Code":
        """With the script and the territory that CLDR expects where they are left out."""
        table = get_global("likely_subtags")
        entry = table.get(f"{self.language}_{self.territory}") or table.get(self.language)
        usual = _Code.parse(entry) if entry else self
        script = self.script or usual.script
        return _Code(
            _SAME.get(self.language, self.language),
            "Hang" if script == "Kore" else script,
            self.territory or usual.territory,
        )


def bare(code: str) -> str:
    """A code without the marks that make it a token: `cs` for `__cs__`, `>>cs<<` and `<2cs>`."""
    return code.removeprefix("<2").strip("_<>")


def canonical(code: str) -> str:
    """Spell a language as BCP 47 does: `PT_br` is `pt-BR`, and `ces_Latn` and `cs_XX` are `cs`."""
    try:
        parsed = _Code.parse(_respelled(code))
    except ValueError:
        parsed = _Code("")
    is_iso_639_3 = len(parsed.language) == 3
    is_withdrawn = len(parsed.language) == 2 and parsed.language not in _ENGLISH.languages  # `iw`
    if is_iso_639_3 or is_withdrawn:
        alias = _Code.parse(get_global("language_aliases").get(parsed.language, parsed.language))
        parsed = parsed._replace(
            language=alias.language, territory=parsed.territory or alias.territory
        )
    if parsed.territory == "XX":
        parsed = parsed._replace(territory=None)
    if parsed.territory and parsed.territory not in _ENGLISH.territories:
        successors = get_global("territory_aliases").get(parsed.territory, [parsed.territory])
        parsed = parsed._replace(territory=successors[0])
    is_named = parsed.language in _ENGLISH.languages
    if (
        not (is_named or (is_iso_639_3 and parsed.script) or parsed.language in _registry())
        or (parsed.territory and parsed.territory not in _ENGLISH.territories)
        or (parsed.script and parsed.script not in _ENGLISH.scripts)
    ):
        named = codes_named(code)
        remedy = f"write {named[0]}" if named else "use a code such as cs, pt-BR or zh-Hant"
        raise InputError(f"unknown language {code!r}; {remedy}")
    if is_iso_639_3 and is_named and parsed.script == _Code(parsed.language).likely().script:
        parsed = parsed._replace(script=None)
    return str(parsed)


def _respelled(code: str) -> str:
    """A tool's own spelling in the usual one. Android writes `pt-rBR` and `b+sr+Latn`."""
    code = re.sub("-r(?=[A-Z]{2}$)", "-", code.removeprefix("b+").replace("+", "-"))
    return _TOOL_CODES.get(code.lower().replace("_", "-"), code)


@cache
def _registry() -> dict[str, dict[str, Any]]:
    """IANA's entries for ISO 639-3, of which CLDR names a tenth, and for groups of languages."""
    from langcodes.registry_parser import parse_registry  # slow, and seldom needed

    return {
        entry["Subtag"]: entry
        for entry in parse_registry()
        if entry["Type"] == "language"
        and entry.get("Scope") not in ("special", "private-use")
        and entry["Subtag"] not in _ROLES
    }


def is_language(code: str) -> bool:
    return _understood(code) is not None


def is_group(code: str) -> bool:
    """Whether a canonical code stands for several languages, as `roa` for the Romance ones."""
    if (language := primary(code)) in _ENGLISH.languages:
        return language == "mul"
    return _registry().get(language, {}).get("Scope") == "collection"


def closest(code: str, offered: Iterable[str]) -> str | None:
    """Which of the `offered` codes, in any spelling, serves someone who asks for `code`.

    `pt` serves `pt-BR` and the reverse, but `pt-PT` does not serve `pt-BR`, nor `zh` `zh-Hant`.
    """
    wanted = _understood(code)
    ranked: list[tuple[tuple[bool, ...], int, str]] = []
    for other in offered:
        if bare(other).lower() == bare(code).lower():
            return other
        found = _understood(other)
        if not (wanted and found) or wanted.likely().language != found.likely().language:
            continue
        other_script = wanted.likely().script != found.likely().script
        if other_script and (wanted.script or wanted.territory) and "@" not in code:
            continue
        if not (wanted.territory and found.territory) or wanted.territory == found.territory:
            distance = (other_script, wanted != found, wanted.likely() != found.likely())
            # Last, the spelling tells apart two codes that have been merged, as `ajp` and `apc`.
            ranked.append(
                ((*distance, _as_written(code) != _as_written(other)), len(ranked), other)
            )
    return min(ranked)[-1] if ranked else None


def _as_written(code: str) -> str:
    return primary(bare(code).lower().replace("_", "-"))


def script_of(code: str) -> str | None:
    """The script that a code states or implies: `Hant` for `zh-TW`."""
    return found.likely().script if (found := _understood(code)) else None


@lru_cache(maxsize=4096)
def _understood(code: str) -> _Code | None:
    """With what a gettext modifier says, which is no part of the canonical name."""
    try:
        found = _Code.parse(canonical(code))
    except InputError:
        return None
    modifier = code.partition("@")[2].lower()
    scripts = (script for word, script in _MODIFIER_SCRIPTS.items() if modifier.endswith(word))
    variant = None if modifier in _MODIFIER_SCRIPTS else modifier
    return found._replace(
        script=next(scripts, found.script), variant=found.variant or variant or None
    )


def primary(code: str) -> str:
    """The language without script or region: `pt` for `pt-BR`."""
    return code.partition("-")[0]


def everyday(code: str) -> str:
    """A three-letter code as most software spells it: `ps` for `pbt-Arab`, `acm` for `acm-Arab`."""
    if not (found := _understood(code)) or len(found.language) == 2:
        return code
    short = found._replace(language=_SAME.get(found.language, found.language), script=None)
    is_implied = found.script == short.likely().script
    return str(short if is_implied else short._replace(script=found.script))


def english_name(code: str) -> str:
    """`Czech` for `cs`, `Portuguese (BR)` for `pt-BR`."""
    language, _, rest = code.partition("-")
    name = _ENGLISH.languages.get(language)
    name = name or _registry().get(language, {}).get("Description", [language])[0]
    return str(name) + (f" ({rest})" if rest else "")


def full_name(code: str) -> str:
    """`Chinese (Traditional)` for `zh-Hant`, `Portuguese (Brazil)` for `pt-BR`."""
    language, *subtags = code.split("-")
    words = [_ENGLISH.scripts.get(tag) or _ENGLISH.territories.get(tag, tag) for tag in subtags]
    return english_name(language) + (f" ({', '.join(words)})" if words else "")


def own_name(code: str) -> str:
    """`čeština` for `cs`; the English name where CLDR has no other."""
    language = primary(code)
    return (localedata.exists(language) and Locale(language).language_name) or english_name(
        language
    )


def codes_named(name: str) -> list[str]:
    """The languages that are so called in English."""
    return [code for code, known in _ENGLISH.languages.items() if known.lower() == name.lower()]


class Direction(NamedTuple):
    """From one language into another."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)

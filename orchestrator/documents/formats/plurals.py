"""Gettext's plural forms: how many a language has, and which numbers take each."""

import gettext
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from babel.messages.plurals import DEFAULT_PLURAL, PLURALS
from translate.lang.data import get_language

from orchestrator.languages import primary

_HEADER = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")


@dataclass(frozen=True)
class PluralForms:
    count: int
    expression: str

    def __str__(self) -> str:
        return f"nplurals={self.count}; plural={self.expression};"

    @classmethod
    def of(cls, language: str) -> Self:
        """A language's forms as catalogues have them by custom, or else CLDR's, from Babel."""
        if known := get_language(language) or get_language(primary(language)):
            return cls(*known[1:])
        return cls(*PLURALS.get(primary(language), DEFAULT_PLURAL))

    @classmethod
    def parse(cls, header: str) -> Self | None:
        """Read a `Plural-Forms` value. None for a template's, or any that gettext cannot use."""
        if match := _HEADER.match(header):
            try:
                _choices(match[2])
            except (ValueError, SyntaxError, ZeroDivisionError):
                return None
            return cls(int(match[1]), match[2])
        return None

    def counts(self, form: int) -> list[int]:
        """The numbers up to 200 that take this form."""
        return [number for number, chosen in enumerate(_choices(self.expression)) if chosen == form]


@lru_cache(maxsize=64)
def _choices(expression: str) -> list[int]:
    return list(map(gettext.c2py(expression), range(201)))

"""Which way a language is written."""

from orchestrator.languages import script_of

_RIGHT_TO_LEFT = set("Adlm Arab Aran Hebr Mand Mend Nkoo Rohg Samr Syrc Thaa Yezi".split())


def is_right_to_left(language: str) -> bool:
    return script_of(language) in _RIGHT_TO_LEFT

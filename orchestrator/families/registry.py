"""The families, by transformers' `model_type`. Each is imported when it is first needed."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # it imports torch
    from orchestrator.families.family import Family

FAMILIES = {
    "mbart": "mbart:MBart",
    "m2m_100": "m2m_100:M2M100",
    "marian": "marian:Marian",
    "t5": "t5:T5",
    "mt5": "t5:MT5",
    "llama": "llama:Llama",
    "qwen2": "llama:Qwen2",
    "qwen3": "llama:Qwen3",
    "gemma": "gemma:Gemma",
    "gemma2": "gemma:Gemma2",
    "gemma3_text": "gemma:Gemma3",
}


def family_class(model_type: str) -> "type[Family]":
    found: type[Family] = resolve_name(f"{__package__}.{FAMILIES[model_type]}")
    return found


def family_of(config: Mapping[str, Any]) -> "Family":
    """The family of a transformers configuration that states its `model_type`."""
    return family_class(config["model_type"])(config)


def supported_families() -> str:
    """Their names, for a message."""
    *others, last = (family_class(model_type).title for model_type in FAMILIES)
    return f"{', '.join(others)} or {last}"

"""Lingraft adds languages to a translation model without harming the ones it has.

The public Python surface is what `__all__` lists. Every submodule is internal.
"""

from orchestrator.api import Model, Translation, load
from orchestrator.documents.results import TranslatedFile
from orchestrator.errors import GateRefusal, InputError, LingraftError
from orchestrator.operations.functions import add, evaluate, promote, remember, rollback, run
from orchestrator.operations.results import Evaluation, Score, VersionInfo
from orchestrator.text.warnings import TextWarning

__all__ = [
    "Evaluation",
    "GateRefusal",
    "InputError",
    "LingraftError",
    "Model",
    "Score",
    "TextWarning",
    "TranslatedFile",
    "Translation",
    "VersionInfo",
    "add",
    "evaluate",
    "load",
    "promote",
    "remember",
    "rollback",
    "run",
]

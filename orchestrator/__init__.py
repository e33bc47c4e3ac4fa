"""Lingraft adds languages to a translation model without harming the ones it has.

The public Python surface is what `__all__` lists. Every submodule is internal.
"""

from orchestrator.api import Model, load
from orchestrator.errors import GateRefusal, InputError, LingraftError

__all__ = ["GateRefusal", "InputError", "LingraftError", "Model", "load"]

"""The base class of all model families.

To add a family, subclass `Family`, or the family that it is closest to, in a file of its own, and
list it in `registry.py`. `mbart.py` and `gemma.py` are short examples, and `t5.py` a whole one.
A causal family must subclass `Llama`, whose stack `engines/causal.py` drives. Weights are told
apart by their names: see `_TOKEN_TABLES` in `pretrained.py`, and `Architecture.is_linear`.

To test it, give it a line in `FAMILIES` of `tests/support/checkpoints.py`, or of
`causal_checkpoints.py`. `tests/families/` then trains a small one, and compares it with
transformers. A causal checkpoint translates only between languages that its plan's corpora name.

Training runs transformers' own network. Translating does not: it runs the family's `Stack` on
torch, or its spec on CTranslate2. So a family's file imports those two libraries only inside the
functions that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from orchestrator.families.shape import Shape
from orchestrator.families.stack import Stack
from orchestrator.families.vocabularies import Checkpoint
from orchestrator.families.weights import Weights
from orchestrator.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True)
class Family(ABC):
    """What depends on the kind of network. A `side` is "encoder" or "decoder"."""

    config: Mapping[str, Any]  # transformers'

    title: ClassVar[str]  # as users know it
    is_causal: ClassVar[bool] = False  # a decoder alone, which continues a prompt

    # The classes in transformers that load it, and its kind as PEFT names it.
    auto_class: ClassVar[str] = "AutoModelForSeq2SeqLM"
    tokenizer_class: ClassVar[str] = "AutoTokenizer"
    peft_task: ClassVar[str] = "SEQ_2_SEQ_LM"

    gpu_attention: ClassVar[str] = "sdpa"  # transformers' `attn_implementation` on a GPU
    # Where training applies dropout, by the endings of the names of a stack's modules.
    dropout_before: ClassVar[tuple[str, ...]] = ()
    dropout_after: ClassVar[tuple[str, ...]]

    @abstractmethod
    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        """Raises `InputError` with a clause that says what is wrong with the checkpoint."""

    @abstractmethod
    def prefix(self, side: str) -> str:
        """What the names of the side's weights start with."""

    @abstractmethod
    def layers(self, side: str) -> list[str]:
        """The names of the side's layers."""

    def is_learned(self, name: str) -> bool:
        """False for a weight that never trains."""
        return True

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """Its sizes, for estimates of time and memory."""

    @property
    def table_count(self) -> int:
        """Its embedding tables, as far as the configuration tells: 2 with an untied output."""
        return 1 if self.config.get("tie_word_embeddings", True) else 2

    @property
    @abstractmethod
    def activation(self) -> str:
        """transformers' name for the activation of its feed-forward blocks."""

    @property
    def norm_epsilon(self) -> float | None:
        """None is the 1e-5 that torch and CTranslate2 have by default."""
        return None

    @property
    def output_scale(self) -> float:
        """The factor between the decoder's last norm and the output layer."""
        return 1.0

    def prepare(self, network: Any, device: torch.device) -> None:
        """Adjust transformers' network, before its weights are put in."""
        return

    def use_attention_dropout(self, stack: Any) -> dict[Any, bool]:
        """Have attention pass its weights through its module's `drop_weights`, if it has dropout.

        Returns those modules, each with whether it attends to the encoder's output.
        """
        return {}

    @abstractmethod
    def stack(self, side: str, weights: Weights, table: str) -> Stack:
        """The side's forward pass for translating. `table` names its embeddings."""

    @property
    def suits_ctranslate2(self) -> bool:
        """If not, it is translated on torch, and its `spec` is never called."""
        return True

    @abstractmethod
    def spec(self, side: str, make: Any, writer: "SpecWriter") -> Any:
        """The side as CTranslate2's spec, without its token tables.

        `make` is the spec's class, with the activation given already.
        """


class SpecWriter:
    """Fills the parts of a CTranslate2 spec from weights under transformers' names."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def norm(self, spec: Any, name: str, gain_offset: float = 0) -> None:
        spec.gamma = self.weights[f"{name}.weight"] + gain_offset
        if f"{name}.bias" in self.weights:
            spec.beta = self.weights[f"{name}.bias"]

    def linear(self, spec: Any, *names: str) -> None:
        """Several layers are fused into one."""
        matrices = [self.weights[f"{name}.weight"] for name in names]
        spec.weight = torch.cat(matrices) if len(names) > 1 else matrices[0]
        if f"{names[0]}.bias" in self.weights:
            spec.bias = torch.cat([self.weights[f"{name}.bias"] for name in names])

    def attention(self, spec: Any, norm: str, projections: Sequence[str]) -> None:
        """Self-attention fuses query, key and value; cross-attention only the last two."""
        self.norm(spec.layer_norm, norm)
        query, key, value, out = projections
        fused = [[query, key, value]] if len(spec.linear) == 2 else [[query], [key, value]]
        for part, names in zip(spec.linear, [*fused, [out]], strict=True):
            self.linear(part, *names)

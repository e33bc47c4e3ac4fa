"""The shape of a network, and what each of its weights is for."""

import operator
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field

from orchestrator.families.registry import family_class
from orchestrator.plan.settings import ADDED, Dimensions
from orchestrator.precision import Precision
from orchestrator.store.records import Record
from orchestrator.vocabulary.framing import Framing

if TYPE_CHECKING:  # they import torch
    from orchestrator.families.family import Family
    from orchestrator.families.stack import Stack
    from orchestrator.families.weights import Weights

WITH_VISION = "gemma3"  # its language model is taken, whose configuration says `part_of` this

SHARED = "model.shared.weight"  # the only embedding table of a base that Lingraft trains
HEAD = "lm_head.weight"
BIAS = "final_logits_bias"  # kept as a column, so that it has a row per token like the others

# A default that is not written, and so leaves the digests of earlier bases as they are.
_FLOAT32: Any = Field("float32", exclude_if=lambda value: value == "float32")


class Architecture(Record):
    """A transformers configuration, and which weights are tied in the actual checkpoint."""

    model_config = ConfigDict(serialize_by_alias=True)

    model_type: str = Field(alias="family")  # a key of `FAMILIES`
    config: dict[str, Any]
    aliases: dict[str, str]  # from the name of a tied weight to the name that it is kept under
    tables: list[str]  # the weights that have a row for each token
    pretrained: bool
    modular: bool = Field(default=False, exclude_if=operator.not_)  # the M2 model
    stored_as: Precision = _FLOAT32  # the type of the base's file
    # What it is scored and served in, where a version chose nothing else. See `episode/memory.py`.
    precision: Precision = _FLOAT32
    length_penalty: float | None = ADDED  # of the beam search; see `engines/search.py`

    @classmethod
    def of(
        cls, size: Dimensions, init_std: float | None = None, modular: bool = False
    ) -> "Architecture":
        """Lingraft's own: a pre-norm Transformer with one embedding matrix, as M2M-100 is."""
        framing = Framing()
        config = {
            "d_model": size.width,
            "encoder_layers": size.encoder_layers,
            "decoder_layers": size.decoder_layers,
            "encoder_attention_heads": size.heads,
            "decoder_attention_heads": size.heads,
            "encoder_ffn_dim": size.feed_forward,
            "decoder_ffn_dim": size.feed_forward,
            "activation_function": "relu",
            "scale_embedding": True,
            "max_position_embeddings": framing.positions,
            "pad_token_id": framing.pad,
            "bos_token_id": framing.end,
            "eos_token_id": framing.end,
            "architectures": ["M2M100ForConditionalGeneration"],
        } | ({"init_std": init_std} if init_std else {})
        tied = ("model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight", HEAD)
        return cls(
            family="m2m_100",
            config=config,
            aliases=dict.fromkeys(tied, SHARED),
            tables=[SHARED],
            pretrained=False,
            modular=modular,
        )

    @property
    def family(self) -> "Family":
        return family_class(self.model_type)(self.config)

    @property
    def is_causal(self) -> bool:
        return self.family.is_causal

    @property
    def width(self) -> int:
        return self.family.shape.width

    @property
    def logit_cap(self) -> float | None:
        """Gemma 2 squeezes its logits into plus or minus this, by a tanh."""
        return self.config.get("final_logit_softcapping")

    @property
    def layers(self) -> list[str]:
        """The names of the layers of both sides."""
        return [*self.family.layers("encoder"), *self.family.layers("decoder")]

    def embedding(self, side: str) -> str:
        """The name of the encoder's or the decoder's embedding table."""
        return self.kept_as(f"{self.family.prefix(side)}.embed_tokens.weight")

    def stack(self, side: str, weights: "Weights") -> "Stack":
        """The forward pass of the encoder or the decoder, for translating."""
        return self.family.stack(side, weights, self.embedding(side))

    def kept_as(self, name: str) -> str:
        """The name under which a weight is stored, which differs if it is tied to another."""
        return self.aliases.get(name, name)

    def published_name(self, name: str) -> str:
        """A layer's weight as the checkpoint's own class names it."""
        is_part = self.config.get("part_of") == WITH_VISION
        return name.replace("model.", "model.language_model.", 1) if is_part else name

    def is_linear(self, name: str) -> bool:
        """Whether a weight belongs to an attention or feed-forward projection."""
        others = ("norm", "embed_positions", "relative_attention_bias")
        return name not in self.tables and not any(part in name for part in others)

    def is_learned(self, name: str) -> bool:
        """False for a weight that never trains, such as the output bias."""
        return name != BIAS and self.family.is_learned(name)

    def config_for(self, rows: int) -> dict[str, Any]:
        """The content of `config.json` for token tables of `rows` rows."""
        sizes = {key: rows for key in ("decoder_vocab_size",) if key in self.config}
        return self.config | sizes | {"vocab_size": rows, "model_type": self.model_type}

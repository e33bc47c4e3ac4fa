"""The shape of a network, and what each of its weights is for."""

import operator
from typing import Any, Literal, get_args

from pydantic import Field

from orchestrator.plan.settings import Dimensions
from orchestrator.store.records import Record
from orchestrator.vocabulary.framing import Framing

# transformers' model types. NLLB is m2m_100.
CausalFamily = Literal["llama", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"]
Family = Literal["m2m_100", "mbart", "marian", "t5", CausalFamily]
CAUSAL_FAMILIES = get_args(CausalFamily)
WITH_VISION = "gemma3"  # its language model is taken, whose configuration says `part_of` this

SHARED = "model.shared.weight"  # the only embedding table of a base that Lingraft trains
HEAD = "lm_head.weight"
BIAS = "final_logits_bias"  # kept as a column, so that it has a row per token like the others


def auto_class_of(family: str) -> str:
    return "AutoModelForCausalLM" if family in CAUSAL_FAMILIES else "AutoModelForSeq2SeqLM"


class Architecture(Record):
    """A transformers configuration, and which weights are tied in the actual checkpoint."""

    family: Family
    config: dict[str, Any]
    aliases: dict[str, str]  # from the name of a tied weight to the name that it is kept under
    tables: list[str]  # the weights that have a row for each token
    pretrained: bool
    modular: bool = Field(default=False, exclude_if=operator.not_)  # the M2 model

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
    def is_causal(self) -> bool:
        """Whether it is a decoder alone. Only `models` and `engines` ask."""
        return self.family in CAUSAL_FAMILIES

    @property
    def auto_class(self) -> str:
        """The name of the class in transformers that loads it."""
        return auto_class_of(self.family)

    @property
    def tokenizer_class(self) -> str:
        """Beside a Qwen 2 model, `AutoTokenizer` builds Qwen's own, whatever the files say."""
        return "PreTrainedTokenizerFast" if self.family == "qwen2" else "AutoTokenizer"

    @property
    def task(self) -> str:
        """Its kind, as PEFT names it."""
        return "CAUSAL_LM" if self.is_causal else "SEQ_2_SEQ_LM"

    @property
    def width(self) -> int:
        return int(self.config["hidden_size" if self.is_causal else "d_model"])

    @property
    def logit_cap(self) -> float | None:
        """Gemma 2 squeezes its logits into plus or minus this, by a tanh."""
        return self.config.get("final_logit_softcapping")

    def prefix(self, side: str) -> str:
        """The prefix of the encoder's or the decoder's weights."""
        if self.is_causal:
            return "model"
        return side if self.family == "t5" else f"model.{side}"

    @property
    def layers(self) -> list[str]:
        """The names of the Transformer's layers."""
        if self.is_causal:
            return [f"model.layers.{n}" for n in range(self.config["num_hidden_layers"])]
        if self.family == "t5":
            counts = {"encoder": "num_layers", "decoder": "num_decoder_layers"}
            return [f"{s}.block.{n}" for s, key in counts.items() for n in range(self.config[key])]
        sides = ("encoder", "decoder")
        return [f"model.{s}.layers.{n}" for s in sides for n in range(self.config[f"{s}_layers"])]

    def embedding(self, side: str) -> str:
        return self.kept_as(f"{self.prefix(side)}.embed_tokens.weight")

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
        """False for the output bias and Marian's sinusoidal positions, which never train."""
        return name != BIAS and not (self.family == "marian" and "embed_positions" in name)

    @property
    def output_scale(self) -> float:
        """The factor between the decoder's last norm and the output layer."""
        return self.config["d_model"] ** -0.5 if self.config.get("scale_decoder_outputs") else 1.0

    def config_for(self, rows: int) -> dict[str, Any]:
        """The content of `config.json` for token tables of `rows` rows."""
        sizes = {key: rows for key in ("decoder_vocab_size",) if key in self.config}
        return self.config | sizes | {"vocab_size": rows, "model_type": self.family}

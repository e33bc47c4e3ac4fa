"""Gemma 1 to 3."""

from orchestrator.families.llama import Llama


class Gemma(Llama):
    title = "Gemma"
    scales_embeddings = True
    gain_offset = 1


class Gemma2(Gemma):
    title = "Gemma 2"
    is_sandwiched = True

    @property
    def attention_cap(self) -> float | None:
        return self.config.get("attn_logit_softcapping")


class Gemma3(Gemma):
    """Its configuration has `attn_logit_softcapping` too, but its attention never uses that."""

    title = "Gemma 3"
    is_sandwiched = True

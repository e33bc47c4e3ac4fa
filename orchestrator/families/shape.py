"""A network's sizes, on which time and memory depend. It takes neither weights nor torch."""

import math
from dataclasses import dataclass

from orchestrator.plan.settings import Dimensions

ATTENDED_TOKENS = 128  # what a token attends over in a packed row, if some sentence is long


@dataclass(frozen=True)
class Shape:
    """A network, as far as its cost depends on it."""

    width: int
    feed_forward: int
    heads: int
    layers: int  # of both sides
    # The parameters of each side's matrices, which are also its multiplications for a token.
    encoder: int  # 0 in a causal model
    decoder: int
    activations: int  # the values that training keeps for each target token and its source
    lora_weights: int  # the parameters of LoRA's factors for each unit of rank
    encoder_layers: int = 0
    rows: int = 0  # of the embedding table
    tables: int = 1  # 2 if the output layer is not the embedding table
    outputs: int = 0  # the rows that the target language may produce

    @property
    def matrices(self) -> int:
        """The parameter count of all layers."""
        return self.encoder + self.decoder

    @property
    def weights(self) -> int:
        return self.matrices + self.tables * self.rows * self.width

    @property
    def size(self) -> Dimensions:
        """Two layers of Lingraft's own architecture that are as wide."""
        return Dimensions(
            encoder_layers=1,
            decoder_layers=1,
            width=self.width,
            feed_forward=self.feed_forward,
            heads=math.gcd(self.heads, self.width),
        )

    def products(self, source: float, target: float) -> float:
        """The multiplications of a forward pass over so many tokens on each side."""
        layers = source * (self.encoder or self.decoder) + target * self.decoder
        return layers + target * self.outputs * self.width

    def frozen_shares(self, frozen_layers: int) -> tuple[float, float]:
        """Of the encoder's layers and of the decoder's, the share that is among the first."""
        in_encoder = min(frozen_layers, self.encoder_layers)
        in_decoder = min(1, (frozen_layers - in_encoder) / (self.layers - self.encoder_layers))
        return in_encoder / max(1, self.encoder_layers), in_decoder

    def matrices_after(self, frozen_layers: int) -> float:
        """The parameter count of all layers but the first."""
        encoder, decoder = self.frozen_shares(frozen_layers)
        return (1 - encoder) * self.encoder + (1 - decoder) * self.decoder

    def training_products(self, source: float, target: float, frozen_layers: int = 0) -> float:
        """With the backward pass, which skips frozen encoder layers and crosses the decoder's."""
        encoder, decoder = self.frozen_shares(frozen_layers)
        passed = target if self.encoder else source + target
        spared = 2 * source * encoder * self.encoder + passed * decoder * self.decoder
        return 3 * self.products(source, target) - spared

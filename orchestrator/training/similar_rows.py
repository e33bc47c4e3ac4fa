"""Lets the rows of new pieces that are spelled alike learn together.

Most pieces of a small text are too rare to learn their grammar one by one. So a row trains as if
it were the sum of its own values and those of a few groups, such as all pieces that end in `-la`
(Bojanowski et al. 2017). Each step of a group is added to its rows, so the network needs no change.
"""

from collections.abc import Hashable, Mapping

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_GROUPS_PER_ROW = 5


class SimilarRows:
    """`step` [group, feature] is for the optimizer to train. It is zero between steps."""

    def __init__(self, pieces: Mapping[int, str], values: Tensor, gradient: Tensor, rows: int):
        """`values` and `gradient` [row, feature] are the last of a table's `rows`."""
        numbers: dict[Hashable, int] = {}
        groups = [
            [numbers.setdefault(key, len(numbers)) for key in enumerate(_spelling(pieces.get(row)))]
            for row in range(min(pieces), rows)
        ]
        self._values, self._gradient = values[-len(groups) :], gradient[-len(groups) :]
        self._groups = torch.tensor(groups, device=values.device)  # [row, kind of group]
        self._members = self._groups.flatten().argsort(stable=True) // _GROUPS_PER_ROW
        sizes = self._groups.flatten().bincount()
        self._starts = sizes.cumsum(0) - sizes  # of each group among `_members`
        self.step = values.new_zeros(len(numbers) * values.shape[1])

    def collect_gradient(self) -> None:
        self.step.grad = embedding_bag(
            self._members, self._gradient, self._starts, mode="sum"
        ).flatten()

    def apply_step(self) -> None:
        steps = self.step.view(len(self._starts), -1)
        self._values += embedding_bag(self._groups, steps, mode="sum")
        steps.zero_()


def _spelling(piece: str | None) -> list[Hashable]:
    """A piece's shape, its last letters and its first. Bytes and tags form one group of each."""
    if piece is None or piece.startswith("<0x"):
        return [None] * _GROUPS_PER_ROW
    starts_word, letters = piece.startswith("▁"), piece.removeprefix("▁")
    lower = letters.lower()
    shape = starts_word, letters[:1].isupper(), letters.isalpha()
    return [shape, lower[-1:], lower[-2:], (starts_word, lower[:2]), (starts_word, lower[:4])]

"""Starting values for the embedding rows of a new language, and of a known one's new letters.

A new piece starts as a mix of the known pieces that it most often co-occurs with across the
parallel text, so `pes` starts near `dog`. This gives the model a rough word-for-word dictionary
before the first step.

A new letter starts near <unk>. A checkpoint that was trained without the letter has learned to
write <unk> in its place, and to finish the word after it.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from orchestrator.batches.tokens import Bitext, Sentences
from orchestrator.families.weights import Weights
from orchestrator.vocabulary.tokenizer import Tokenizer
from orchestrator.vocabulary.vocabulary import Vocabulary

_MAX_PAIRS = 100_000  # of each bitext
_NEIGHBOURS = 4
# Of a new letter's row, to tell it from the others. On t5-small, each tenth costs about a nat
# where the letter belongs, and a row at the table's mean is over twenty nats behind <unk>.
_SIMILAR_LETTERS_SHARE = 0.15


def extend_tables(tables: Weights, size: int, bitexts: Sequence[Bitext], seed: int) -> Weights:
    """Embedding tables extended to `size` rows. A piece with no aligned piece starts at random."""
    known = len(next(iter(tables.values())))
    dice = sparse.csr_array((size - known, known))
    if bitexts:
        sides = [(_presence(b.sources, size), _presence(b.targets, size)) for b in bitexts]
        sides = [turned for pair in sides for turned in (pair, pair[::-1])]
        dice = _association([(here[:, known:], there[:, :known]) for here, there in sides])
    generator = torch.Generator().manual_seed(seed)
    return {name: _extend(table, dice, generator) for name, table in tables.items()}


def start_letters(tables: Weights, vocabulary: Vocabulary, old_rows: int) -> None:
    """Set, in tables that are extended already, the rows of the letters that are new."""
    tokenizers = (side for entry in vocabulary.languages.values() for side in entry.tokenizers)
    for tokenizer in tokenizers:
        for letter, row in tokenizer.letters.items():
            if row < old_rows:
                continue
            similar = _similar_rows(letter, tokenizer, old_rows) or [tokenizer.unknown]
            for table in tables.values():
                unknown = table[tokenizer.unknown]
                table[row] = unknown.lerp(table[similar].mean(0), _SIMILAR_LETTERS_SHARE)


def _similar_rows(letter: str, tokenizer: Tokenizer, old_rows: int) -> list[int]:
    """The old rows of the letter in its other case and without its accents: ș and S for Ș."""
    similar = letter.swapcase(), unicodedata.normalize("NFD", letter)[0]
    rows = (tokenizer.pieces.get(piece, old_rows) for piece in similar)
    return [row for row in rows if row < old_rows]


def aligned_table(
    donor: Tensor, rows: int, sides: Sequence[tuple[Sentences, Sentences]], seed: int
) -> Tensor:
    """A new module's embedding table, initialised from another language's table, `donor`.

    `sides` are parallel sentences: the new language's, and the donor's.
    """
    dice = sparse.csr_array((rows, len(donor)))
    if sides:
        dice = _association([(_presence(a, rows), _presence(b, len(donor))) for a, b in sides])
    return _extend(donor, dice, torch.Generator().manual_seed(seed))[len(donor) :]


def _extend(table: Tensor, dice: sparse.csr_array, generator: torch.Generator) -> Tensor:
    noise = torch.randn(dice.shape[0], table.shape[1], generator=generator)
    rows = table.mean(0).float() + noise * table.std(0) / 2
    for row in np.flatnonzero(np.diff(dice.indptr)):
        span = slice(dice.indptr[row], dice.indptr[row + 1])
        best = np.argsort(-dice.data[span], kind="stable")[:_NEIGHBOURS]
        share = torch.from_numpy(dice.data[span][best] ** 2).float()
        rows[row] = share / share.sum() @ table[dice.indices[span][best].tolist()].float()
    return torch.cat([table, rows.to(table.dtype)])


def _association(sides: Sequence[tuple[sparse.csr_array, sparse.csr_array]]) -> sparse.csr_array:
    """Dice's coefficient between each new piece and each known piece on the other side."""
    here, there = (sparse.vstack(side, format="csr") for side in zip(*sides, strict=True))
    together = (here.T @ there).tocoo()
    together.data = 2 * together.data / (here.sum(0)[together.row] + there.sum(0)[together.col])
    return together.tocsr()


def _presence(sentences: Sentences, size: int) -> sparse.csr_array:
    """A 0/1 matrix of sentences by pieces, for an evenly spaced sample of the sentences."""
    sample = range(0, len(sentences), -(-len(sentences) // _MAX_PAIRS))
    return sentences.take(sample).presence(size)

"""Starting values for the embedding rows of a new language, and of a known one's new letters.

A new piece starts as a mix of the known pieces that it is aligned with in the parallel text, so
`pes` starts near `dog`. This gives the model a word-for-word dictionary before the first step.

A new letter starts near <unk>. A checkpoint that was trained without the letter has learned to
write <unk> in its place, and to finish the word after it.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from orchestrator.batches.tokens import Bitext, Sentences
from orchestrator.families.weights import Weights
from orchestrator.vocabulary.alignment import MAX_CELLS, Alignment
from orchestrator.vocabulary.tokenizer import Tokenizer
from orchestrator.vocabulary.vocabulary import Vocabulary

_NEIGHBOURS = 16
_MOST_SAMPLES = 6  # of a text that is too large to be aligned at once
# Of a new letter's row, to tell it from the others. On t5-small, each tenth costs about a nat
# where the letter belongs, and a row at the table's mean is over twenty nats behind <unk>.
_SIMILAR_LETTERS_SHARE = 0.15


def extend_tables(tables: Weights, size: int, bitexts: Sequence[Bitext], seed: int) -> Weights:
    """Embedding tables extended to `size` rows. A piece with no aligned piece starts at random."""
    known = len(next(iter(tables.values())))
    links = _links([(bitext.sources, bitext.targets) for bitext in bitexts], (size, size))
    links = (links + links.T).tocsr()[known:, :known]
    generator = torch.Generator().manual_seed(seed)
    return {name: _extend(table, links, generator) for name, table in tables.items()}


def start_namesakes(tables: Weights, vocabulary: Vocabulary, old: Vocabulary) -> None:
    """Move each new piece halfway to an old one of the same spelling, which may mean the same."""
    known = {p: row for t in _tokenizers(old) for p, row in t.shared_pieces.items()}
    pieces = pieces_from(vocabulary, old.size)
    rows = [row for row, piece in pieces.items() if piece in known]
    for table in tables.values():
        table[rows] = table[rows].lerp(table[[known[pieces[row]] for row in rows]], 0.5)


def pieces_from(vocabulary: Vocabulary, first_row: int) -> dict[int, str]:
    """The pieces of Lingraft's own tokenizers from that row on, by their rows."""
    listed = (item for t in _tokenizers(vocabulary) if t.is_lingrafts for item in t.pieces.items())
    return {row: piece for piece, row in listed if row >= first_row}


def _tokenizers(vocabulary: Vocabulary) -> Iterator[Tokenizer]:
    sides = (side for entry in vocabulary.languages.values() for side in entry.tokenizers)
    return iter(dict.fromkeys(sides))


def start_letters(tables: Weights, vocabulary: Vocabulary, old_rows: int) -> None:
    """Set, in tables that are extended already, the rows of the letters that are new."""
    for tokenizer in _tokenizers(vocabulary):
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
    links = _links(sides, (rows, len(donor)))
    return _extend(donor, links, torch.Generator().manual_seed(seed))[len(donor) :]


def _extend(table: Tensor, links: sparse.csr_array, generator: torch.Generator) -> Tensor:
    noise = torch.randn(links.shape[0], table.shape[1], generator=generator)
    rows = table.mean(0).float() + noise * table.std(0) / 2
    for row in np.flatnonzero(np.diff(links.indptr)):
        span = slice(links.indptr[row], links.indptr[row + 1])
        best = np.argsort(-links.data[span], kind="stable")[:_NEIGHBOURS]
        counts = links.data[span][best]
        shares = torch.from_numpy(counts / counts.sum()).float()
        rows[row] = shares @ table[links.indices[span][best].tolist()].float()
    return torch.cat([table, rows.to(table.dtype)])


def _links(
    texts: Sequence[tuple[Sentences, Sentences]], shape: tuple[int, int]
) -> sparse.csr_array:
    """How often the ids of two sides are aligned, in evenly spaced samples of each text."""
    links = sparse.csr_array(shape)
    for text in texts:
        cells = int(text[0].lengths.astype(np.int64) @ text[1].lengths)
        step = cells // MAX_CELLS + 1
        for first in range(min(step, _MOST_SAMPLES)):
            sample = range(first, len(text[0]), step)
            links += Alignment(*(side.take(sample) for side in text)).counts(shape)
    links.eliminate_zeros()
    return links

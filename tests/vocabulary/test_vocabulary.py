import random

import pytest
from toy import WORDS

from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.vocabulary.vocabulary import Vocabulary, ranges_of


def grown(vocabulary, code, other):
    directions = [Direction(other, code), Direction(code, other)]
    lacking = vocabulary.lacking(directions)
    model = train_sentencepiece([" ".join(WORDS[name]) for name in lacking], 400)
    return vocabulary.grow(directions, dict.fromkeys(lacking, model))


@pytest.fixture(scope="module")
def base():
    return grown(Vocabulary(), "de", "en")


@pytest.fixture(scope="module")
def extended(base):
    return grown(base, "cs", "en")


def test_a_new_language_reuses_identical_pieces_and_appends_the_rest(base, extended):
    old, new = base.source_tokenizer("en").pieces, extended.source_tokenizer("cs").pieces
    assert extended["en"] == base["en"]
    assert all(new[piece] == old[piece] for piece in new.keys() & old.keys())
    added = [new[piece] for piece in new.keys() - old.keys()]
    assert sorted([*added, extended["cs"].tag]) == list(range(base.size, extended.size))


@pytest.mark.parametrize(
    "text", ["Noël", "řeřicha", "می\u200cخواهم", "ﬁn ½", "a\xa0b", "</s> en_XX"]
)
def test_text_comes_back_exactly_and_never_as_a_marker(extended, text):
    tokenizer = extended.target_tokenizer("cs")
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert set(tokenizer.encode(text)) <= set(tokenizer.pieces.values())


@pytest.mark.parametrize("seed", range(5))
def test_random_text_survives_saving_and_loading(base, extended, tmp_path, seed):
    folders = [tmp_path / "1", tmp_path / "2"]
    for folder, vocabulary, parent in zip(
        folders, (base, extended), (Vocabulary(), base), strict=True
    ):
        folder.mkdir()
        vocabulary.save(folder, parent)
    loaded = Vocabulary().load_changes(folders[0]).load_changes(folders[1])
    chance = random.Random(seed)
    points = [*range(0x20, 0x700), *range(0x3040, 0x3100), 0x1F600]
    for code in extended.languages:
        text = normalize("".join(map(chr, chance.choices(points, k=60))))
        assert loaded.source_tokenizer(code).encode(text) == extended.source_tokenizer(code).encode(
            text
        )
        assert (
            loaded.target_tokenizer(code).decode(loaded.source_tokenizer(code).encode(text)) == text
        )


def test_spans():
    assert ranges_of([7, 2, 3, 3, 4]) == ((2, 5), (7, 8))

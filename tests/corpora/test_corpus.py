import functools
import gzip
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.corpora.accelerators import without_accelerators
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.reserved import Reserved
from orchestrator.errors import InputError
from orchestrator.plan.corpora import CorpusSpec

ENGLISH = "The children are playing with a ball in the garden behind house {}"
CZECH = "Děti si hrají s míčem na zahradě za domem číslo {}"


def word(number):
    """A word for each number, since sentences that differ only in digits are twins."""
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


def sentences(count):
    return [(ENGLISH.format(word(n)), CZECH.format(word(n))) for n in range(count)]


def read(spec, folder):
    return read_corpora([spec], folder, Reserved())[0]


def load(folder, **splits):
    for split, pairs in splits.items():
        (folder / f"{split}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    paths = {split: f"{split}.tsv" for split in splits}
    return read(CorpusSpec(languages=("en", "cs"), **paths), folder)


def test_cleaning_counts_what_it_drops(tmp_path):
    good, held = ("a dog", "pes"), ("a cat", "kočka")
    bad = [good, ("alone", ""), ("x" * 1001, "y" * 900), ("no", "ne " * 20), held]
    corpus = load(tmp_path, train=[good, *bad], valid=[held])
    assert list(corpus.training_pairs()) == [good]
    reasons = ("duplicate", "empty", "too_long", "length_ratio", "in_valid_or_test")
    assert corpus.stats["train"].dropped == dict.fromkeys(reasons, 1)
    assert (corpus.stats["train"].read, corpus.stats["train"].kept) == (6, 1)


def test_the_held_out_part_is_apart_from_training_whatever_the_order(tmp_path):
    pairs = sentences(200)
    corpus = load(tmp_path, train=pairs)
    valid = set(corpus.held_out["valid"])
    assert len(valid) == 40
    assert set(corpus.training_pairs()) == set(pairs) - valid
    assert set(load(tmp_path, train=pairs[::-1]).held_out["valid"]) == valid


def test_swapped_sides_are_noticed(tmp_path):
    pairs = sentences(30)
    assert not list(load(tmp_path, train=pairs).warnings())
    warnings = list(load(tmp_path, train=[pair[::-1] for pair in pairs]).warnings())
    assert "train.tsv: the en side seems to be in cs" in warnings[0]


def test_a_prefix_may_be_a_url(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "val.en").write_text("dog\n")
    (tmp_path / "val.cs.gz").write_bytes(gzip.compress(b"pes\n"))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        spec = CorpusSpec(
            languages=("en", "cs"), valid=f"http://127.0.0.1:{server.server_port}/val"
        )
        assert read(spec, tmp_path).held_out["valid"] == [("dog", "pes")]
        with pytest.raises(InputError, match=r"val\.de does not exist"):
            read(CorpusSpec(languages=("en", "de"), valid=spec.valid), tmp_path)
        server.shutdown()
    assert read(spec, tmp_path).held_out["valid"] == [("dog", "pes")]


def test_identical_sides_are_counted_and_kept(tmp_path):
    corpus = load(tmp_path, train=[("OK", "OK"), ("a dog", "pes")], valid=[("a cat", "kočka")])
    assert ("OK", "OK") in corpus.training_pairs()
    (warning,) = corpus.warnings()
    assert "train.tsv: both sides are identical in 1 of 2 pairs" in warning


def test_a_plan_says_how_much_is_held_out(tmp_path):
    load(tmp_path, train=sentences(200))
    keys = {"languages": ("en", "cs"), "train": "train.tsv"}
    corpus = read(CorpusSpec(**keys, held_out=60), tmp_path)
    assert (len(corpus.held_out["valid"]), corpus.stats["train"].kept) == (60, 140)
    with pytest.raises(InputError, match="leaves none of the 200 usable pairs"):
        read(CorpusSpec(**keys, held_out=200), tmp_path)
    with pytest.raises(ValueError, match="remove it, or valid"):
        CorpusSpec(**keys, held_out=60, valid="valid.tsv")


def test_the_sample_is_from_all_over_a_sorted_text(tmp_path):
    pairs = [(f"dog {n}", f"pes {n}") for n in range(10_000)]
    sample = load(tmp_path, train=pairs, valid=[("a cat", "kočka")]).sample
    assert 2000 <= len(sample) < 4000
    assert 0.45 < sum(int(source[4:]) >= 5000 for source, _ in sample) / len(sample) < 0.55


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ("_File|_Soubor", "File|Soubor"),
        ("E&xit|U&končit", "Exit|Ukončit"),
        ("Save ~as...|Uložit j~ako...", "Save as...|Uložit jako..."),
        ("&OK|&OK", "OK|OK"),
        ("_Open %(file_name)s|Otevřít %(file_name)s", "Open %(file_name)s|Otevřít %(file_name)s"),
        ("&Edit user_id|U&pravit user_id", "Edit user_id|Upravit user_id"),
        ("&File...|ファイル(&F)...", "File...|ファイル..."),
        ("R&D at AT&T|V&V v AT&T", None),
        ("Set user_name|Nastavte jméno_uživatele", None),
        ("FILE_NAME is missing|Chybí NÁZEV_SOUBORU", None),
        ("Call _private in ~user|Zavolejte _private v ~user", None),
        ("Salt &amp; pepper|Sůl &nbsp; pepř", None),
        ("A _very_ big dog, ~5 kg|_Velmi_ velký pes, ~5 kg", None),
        ("Open a.org/?a=1&b=2|Otevřete a.cz/?a=1&c=2", None),
    ],
)
def test_accelerators_are_told_from_names_and_markup(marked, plain):
    assert "|".join(without_accelerators(tuple(marked.split("|")))) == (plain or marked)


def test_accelerators_are_stripped_only_on_request(tmp_path):
    pairs = [("a dog", "pes"), ("Save", "_Uložit")]
    corpus = load(tmp_path, train=pairs, valid=[("&Open", "&Otevřít")])
    assert list(corpus.training_pairs()) == pairs
    assert "1 of 2 pairs have a menu accelerator, as in '_Uložit'" in next(corpus.warnings())
    corpus = read(corpus.spec.model_copy(update={"strip_accelerators": True}), tmp_path)
    assert ("Save", "Uložit") in corpus.training_pairs() and not list(corpus.warnings())
    assert corpus.held_out["valid"] == [("Open", "Otevřít")]

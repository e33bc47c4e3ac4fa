"""Misaligned pairs and pairs in another language are found, named and left out."""

import json
import random
import string

import pytest
import toy

from orchestrator.cli.app import main
from orchestrator.corpora import noise
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.corpora.reserved import Reserved
from orchestrator.languages import Direction
from orchestrator.plan.corpora import CorpusSpec

CODES = ("tpi", "bi")  # the language identifier knows neither
FILES = {  # how each format writes a pair, and how many lines come before the first
    "train.tsv": ("tpi\tbi\n", "{}\t{}\n", ""),
    "train.jsonl": ("\n", '{{"tpi": "{}", "bi": "{}"}}\n', ""),
    "train.tmx": (
        "<tmx><body>\n",
        '<tu><tuv lang="tpi"><seg>{}</seg></tuv><tuv lang="bi"><seg>{}</seg></tuv></tu>\n',
        "</body></tmx>",
    ),
}


def made_up(count, seed=0):
    """Pairs of two languages of 300 words, which translate word for word."""
    chance = random.Random(seed)
    words = [
        ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in CODES] for _ in range(300)
    ]
    sentences = (chance.sample(words, chance.randint(5, 14)) for _ in range(count))
    return [tuple(map(" ".join, zip(*sentence, strict=True))) for sentence in sentences]


def spoiled(pairs, others=None, seed=0):
    """A fifth of the targets are exchanged, or replaced by `others`. Also returns which."""
    bad, pairs = random.Random(seed).sample(range(len(pairs)), len(pairs) // 5), list(pairs)
    targets = others or [pairs[index][1] for index in bad[1:] + bad[:1]]
    for index, target in zip(bad, targets, strict=False):
        pairs[index] = pairs[index][0], target
    return pairs, set(bad)


def left_out(pairs, code="bi", source="tpi"):
    return {index for index, verdict in noise.find_noise(pairs, Direction(source, code)) if verdict}


def write(folder, pairs, name="train.tsv"):
    head, line, tail = FILES[name]
    (folder / name).write_text(head + "".join(line.format(*pair) for pair in pairs) + tail)


def read(folder, name="train.tsv", **keys):
    return read_corpora([CorpusSpec(languages=CODES, train=name, **keys)], folder, Reserved())[0]


@pytest.mark.parametrize("name", FILES)
def test_noise_is_left_out_of_training_and_validation_and_named_by_its_line(tmp_path, name):
    pairs, bad = spoiled(made_up(1500))
    write(tmp_path, [("alone", ""), *pairs], name)
    corpus = read(tmp_path, name)
    named = {s.line - 3: (s.first, s.second) for s in corpus.suspects if s.reason == "misaligned"}
    assert len(named.keys() & bad) > 0.95 * len(bad) and named.keys() <= bad
    assert all(pairs[index] == pair for index, pair in named.items())
    assert corpus.stats["train"].dropped["misaligned"] == len(named)
    used = {*corpus.training_pairs(), *corpus.held_out["valid"], *corpus.sample}
    assert used.isdisjoint(named.values())
    warning = next(corpus.warnings())
    assert f"{name}, line {min(named) + 3}: " in warning and "keep_noise: true" in warning


def test_clean_text_little_text_and_text_that_is_to_be_kept_lose_nothing(tmp_path):
    assert not left_out(made_up(1500)) and not left_out(spoiled(made_up(900))[0])
    write(tmp_path, spoiled(made_up(1500))[0])
    assert read(tmp_path, keep_noise=True).stats["train"].dropped.keys() == {"held_out"}


def test_text_whose_words_tell_nothing_loses_nothing():
    sides = zip(made_up(1500), made_up(1500, seed=1), strict=True)
    assert not left_out([(first[0], second[1]) for first, second in sides])


def test_every_block_of_a_large_corpus_is_judged(monkeypatch):
    monkeypatch.setattr(noise, "MAX_CELLS", 100_000)
    pairs, bad = spoiled(made_up(3700))
    found = left_out(pairs)
    assert len(found & bad) > 0.95 * len(bad) and len(found - bad) < 10 and max(found) > 3600


def test_check_lists_all_of_it(tmp_path, capsys):
    pairs, bad = spoiled(made_up(1500))
    write(tmp_path, pairs)
    base = {"size": toy.SIZE, "corpora": [{"languages": list(CODES), "train": "train.tsv"}]}
    with pytest.raises(SystemExit):
        main(["check", str(toy.write_plan(tmp_path, base)), "--json", "--no-estimate"])
    listed = json.loads(capsys.readouterr().out)["noise"]
    assert len(listed) > 0.95 * len(bad) and listed[0]["file"].endswith("train.tsv")
    assert all(pairs[row["line"] - 2] == (row["first"], row["second"]) for row in listed)


@pytest.mark.corpora
@pytest.mark.parametrize("is_foreign", [False, True])
def test_nine_tenths_of_the_noise_in_luganda_are_found(corpora, is_foreign):
    clean = list(dict.fromkeys(read_pairs([corpora / "tico19/en-lg.tmx"], Wanted(("en", "lg")))))
    german = (corpora / "news/en-de.de").read_text("utf-8").splitlines()
    pairs, bad = spoiled(clean, german if is_foreign else None)
    found = left_out(pairs, "lg", "en")
    assert len(found & bad) > 0.9 * len(bad) and len(found - bad) < 0.02 * (len(pairs) - len(bad))
    assert not left_out(clean, "lg", "en")

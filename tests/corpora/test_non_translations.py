"""What stands in the place of a translation or a source, and is none."""

import json

import pytest

from orchestrator.corpora.corpus import Corpus
from orchestrator.errors import InputError
from orchestrator.plan.corpora import CorpusSpec


def read(folder, path, **files):
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_text(content, "utf-8")
    corpus = Corpus(CorpusSpec(languages=("en", "cs"), valid=path), folder)
    return corpus.held_out["valid"], corpus.stats["valid"].dropped, list(corpus.warnings())


VERSES = [
    *[("One.", "Jedna. Dva. Tři."), ("Two.", "<range>"), ("Three.", "<range> ")],
    *[("Four. Five.", "Čtyři."), ("<range>", "Pět."), ("Six.", "Šest.")],
    *[("", "Sedm. Osm."), ("Eight.", "<range>")],
]


@pytest.mark.parametrize("path", ["a", "a.tsv"])
def test_bridged_verses_are_merged(tmp_path, path):
    english, czech = map("\n".join, zip(*VERSES, strict=True))
    table = "\n".join(map("\t".join, VERSES))
    pairs, dropped, _ = read(tmp_path, path, a_en=english, a_cs=czech, a_tsv=table)
    assert pairs == [
        ("One. Two. Three.", "Jedna. Dva. Tři."),
        ("Four. Five.", "Čtyři. Pět."),
        ("Six.", "Šest."),
    ]
    assert dropped == {"empty": 1, "merged_verse": 4}


@pytest.mark.parametrize(
    "error", ["#N/A", "#REF!", "#NAME?", "#DIV/0!", "#NV", "#ЗНАЧ!", "Err:502"]
)
def test_a_spreadsheets_error_is_no_translation(tmp_path, error):
    pairs, _, [warning] = read(tmp_path, "a.csv", a_csv=f"en,cs\ndog,{error}\n#cat!,#kočka!\n")
    assert pairs == [("#cat!", "#kočka!")] and f"1 {error}" in warning


@pytest.mark.parametrize(
    ("column", "open", "done"),
    [("fuzzy", True, False), ("Approved", "no", "yes"), ("status", "Needs review", "Translated")],
)
@pytest.mark.parametrize("path", ["a.csv", "a.jsonl", "."])
def test_a_row_that_is_marked_is_unreviewed(tmp_path, path, column, open, done):
    rows = [("en", "cs", column), ("dog", "kočka", open), ("cat", "kočka", done)]
    lines = "".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:])
    table = "".join(",".join(map(str, row)) + "\n" for row in rows)
    pairs, _, [warning] = read(tmp_path, path, a_csv=table, a_jsonl=lines)
    assert set(pairs) == {("cat", "kočka")} and f"{column}={str(open).lower()}" in warning


@pytest.mark.parametrize("key", ["cart.item_{}", "cart-item-{}", "cartItem{}", "CART_{}", "10{}"])
def test_a_catalogue_of_keys_is_refused(tmp_path, key):
    keys = [*map(key.format, range(10, 14)), "title"]
    entries = "".join(f'msgid "{key}"\nmsgstr "Váš košík"\n\n' for key in keys)
    with pytest.raises(InputError, match=r"5 key_as_source.*export a bilingual file"):
        read(tmp_path, "a.po", a_po=entries)


def test_keys_among_text_are_left_out_of_any_format(tmp_path):
    kept = [("e-mail", "elektronická pošta"), ("notes.txt", "poznámky.txt"), ("U.S.", "USA")]
    table = "\n".join(map("\t".join, [*kept, ("cart.empty", "Košík je prázdný")]))
    pairs, _, [warning] = read(tmp_path, "a.tsv", a_tsv=table)
    assert pairs == kept and "1 of 4 pairs are left out" in warning

"""`lingraft translate` on files, with its warnings and its rules."""

import json
import os
import shutil
from importlib.resources import files

import pytest
import samples
import toy
from babel.messages.pofile import read_po

import orchestrator
from orchestrator.cli.app import main
from orchestrator.corpora.readers import Wanted, read_pairs, unreviewed_mark

DOUBTFUL = "dog 4711 " * 9  # the toy model has never seen a digit


@pytest.fixture
def translate(trained, tmp_path, monkeypatch, capfd):
    """Runs the command in this process, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *handler: None)

    def run(*arguments, stdin="", store=trained / "store", model="toy", to="de"):
        (tmp_path / "stdin").write_text(stdin, "utf-8")
        with (tmp_path / "stdin").open() as file, pytest.raises(SystemExit) as ended:
            monkeypatch.setattr("sys.stdin", file)
            options = ["--from", "en", "--to", to, "--store", store]
            main(list(map(str, ["translate", model, *options, *arguments])))
        return ended.value.code, *capfd.readouterr()

    return run


def test_a_file_is_translated_beside_itself(translate, trained, tmp_path):
    english, german = (toy.lines(trained, f"test.{code}")[0] for code in ("en", "de"))
    (tmp_path / "a.md").write_text(f"# {english}\n")
    code, out, err = translate("a.md", "--strict")
    assert (code, out) == (0, "a.de.md\n") and "texts translated: 1" in err
    assert (tmp_path / "a.de.md").read_text("utf-8") == f"# {german}\n"
    assert "add --output a.de.md" in translate("a.md")[2]
    assert translate("a.md", "-o", "a.de.md")[0] == 0


def test_translated_plain_text_is_no_corpus_until_it_is_edited(translate, tmp_path):
    source, target = paths = [tmp_path / "a.en.txt", tmp_path / "a.de.txt"]
    source.write_text("dog\n")
    assert translate(source.name)[0] == 0
    [pair] = read_pairs(paths, Wanted(("en", "de")))
    assert pair == ("dog", "") and ".a.de.txt.unreviewed" in unreviewed_mark(pair)
    assert list(read_pairs(paths[::-1], Wanted(("de", "en")))) == [("", "dog")]
    target.write_text("Köter\n", "utf-8")
    assert list(read_pairs(paths, Wanted(("en", "de")))) == [("dog", "Köter")]


def test_the_input_is_never_replaced(translate, tmp_path):
    (path := tmp_path / "a.txt").write_text("dog")
    (tmp_path / "soft.txt").symlink_to(path)
    (tmp_path / "hard.txt").hardlink_to(path)
    os.mkfifo(tmp_path / "pipe")
    for output in ("a.txt", "soft.txt", "hard.txt", "missing/../a.txt", "pipe"):
        code, _, err = translate("a.txt", "-o", output)
        assert code == 2 and "another name" in err
    assert path.read_text() == "dog"


def test_an_interruption_leaves_the_old_output(translate, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    (tmp_path / "a.txt").write_text("dog")
    (tmp_path / "b.txt").write_text("old")
    monkeypatch.setattr("orchestrator.documents.document.Document.translate", interrupt)
    assert translate("a.txt", "-o", "b.txt")[0] == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "b.txt", "stdin"]
    assert (tmp_path / "b.txt").read_text() == "old"


def test_a_catalogue_on_standard_input_gets_a_pointer(translate):
    code, out, err = translate(stdin=samples.PO)
    assert (code, out) == (2, "") and "--from en --to de FILE.po" in err


def test_warnings_name_their_line_and_strict_fails_on_them(translate, tmp_path):
    text = f"\n\n{DOUBTFUL}\n"
    code, out, err = translate(stdin=text)
    assert code == 0 and "warning: standard input, line 3: " in err
    assert translate("--strict", stdin=text)[:2] == (1, out)
    (tmp_path / "a.txt").write_text(text)
    code, _, err = translate("a.txt", "--strict")
    assert code == 1 and "warning: a.txt, line 3: " in err
    assert (tmp_path / "a.de.txt").read_text("utf-8") == out


def test_a_glossary_and_patterns_apply(translate, tmp_path):
    (tmp_path / "terms.tsv").write_text("dog\tKöter\n", "utf-8")
    options = ("--glossary", "terms.tsv", "--protect", "c.t", "--protect", "house")
    assert translate(*options, stdin="dog\ncat\nhouse\n")[:2] == (0, "Köter\ncat\nhouse\n")
    assert translate("--protect", "(")[0] == 2


def test_a_folder_goes_into_two_languages_past_a_bad_file(translate, trained, tmp_path):
    english, french = (toy.lines(trained, f"test.{code}")[0] for code in ("en", "fr"))
    (docs := tmp_path / "docs").mkdir()
    (docs / "a.md").write_text(f"{english}\n\n{DOUBTFUL}\n")
    (docs / "b.md").write_bytes(b"caf\xe9")
    (docs / "logo.png").touch()
    code, out, err = translate("docs", "-o", "out", to="de,fr")
    assert (code, out) == (2, "out/de/a.md\nout/fr/a.md\n")
    assert err.count("error: docs/b.md, line 1: not UTF-8") == 1 and "docs/logo.png" in err
    assert (tmp_path / "out/fr/a.md").read_text("utf-8").startswith(f"{french}\n")
    (docs / "b.md").unlink()
    code, out, err = translate("docs", "-o", "out", "--strict", to="de,fr")
    assert (code, out) == (1, "") and "2 up to date" in err and "texts translated" not in err
    assert "warning: docs/a.md (fr), line 3: " in err
    lines = translate("docs", "-o", "out", "--json", "--min-confidence", 1, to="fr")[1]
    assert json.loads(lines.splitlines()[-1])["untranslated"]
    assert (tmp_path / "out/fr/a.md").read_text("utf-8").endswith(f"{DOUBTFUL}\n")


def test_a_glossary_of_one_language_is_not_used_for_two(translate, tmp_path):
    (tmp_path / "a.txt").write_text("dog")
    (tmp_path / "terms.tsv").write_text("dog\tKöter\n", "utf-8")
    code, _, err = translate("a.txt", "--glossary", "terms.tsv", to="de,fr")
    assert code == 2 and "same translations for de and fr" in err
    (tmp_path / "terms.tsv").write_text("en\tde\tfr\ndog\tKöter\tclebs\n", "utf-8")
    assert translate("a.txt", "--glossary", "terms.tsv", to="de,fr")[0] == 0
    assert (tmp_path / "a.fr.txt").read_text() == "clebs"
    assert translate(stdin="dog", to="de,fr")[0] == 2


def test_python_translates_files_and_a_key_chooses_in_the_memory(trained, tmp_path):
    for name, texts in {"old": ("dog", "dog"), "old_de": ("Hund", "Köter")}.items():
        (tmp_path / f"{name}.properties").write_text("a={}\nb={}\n".format(*texts), "utf-8")
    (source := tmp_path / "en.yml").write_text("en:\n  b: dog\n  a: dog\n")
    model = orchestrator.load("toy", store=trained / "store")
    tm = tmp_path / "old_de.properties"
    [result] = model.translate_file(source, source="en", target="de", tm=tm)
    assert isinstance(result, orchestrator.TranslatedFile) and result.status == "translated"
    assert result.output.read_text("utf-8") == "de:\n  b: Köter\n  a: Hund\n"
    with pytest.raises(orchestrator.InputError, match="cannot read"):
        model.translate_file(tmp_path / "a.md", source="en", target="de")


@pytest.mark.hub
@pytest.mark.skipif(not shutil.which("msgfmt"), reason="msgfmt is not on PATH")
def test_djangos_catalogue_passes_msgfmt_in_german(translate, tmp_path):
    toy.run_here(tmp_path, {"pretrained": "google-t5/t5-small"})
    path = files("django") / "contrib/humanize/locale/en/LC_MESSAGES/django.po"
    assert translate(path, "-o", "de.po", "--beam", 1, store=tmp_path / "store")[0] == 0
    assert samples.msgfmt_errors((tmp_path / "de.po").read_text("utf-8")) == ""
    with (tmp_path / "de.po").open("rb") as file:
        filled = [entry.fuzzy for entry in read_po(file) if entry.id]
    assert sum(filled) > 0.9 * len(filled)

"""Lists, folders, globs and zips as a corpus."""

import json
import zipfile
from pathlib import Path

import django
import pytest
from pydantic import ValidationError
from test_formats import po, tmx, xliff

from orchestrator.cli.check import check
from orchestrator.corpora.arguments import corpus_paths
from orchestrator.corpora.corpus import locations
from orchestrator.corpora.general import general_location
from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.sources import MissingFile
from orchestrator.errors import InputError
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.store.models import Store


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")


def split(folder, train, languages=("en", "cs")):
    return locations(CorpusSpec(languages=languages, train=train), folder)["train"]


def targets(folder, train, languages=("en", "cs")):
    parts = split(folder, train, languages).selection().parts
    return sorted(pair[1] for part in parts for pair in part.pairs(Wanted(languages)))


def test_aligned_files_may_be_named_by_their_languages_alone(tmp_path):
    write(tmp_path, {"text/en.txt": "dog\n", "text/cs.txt": "pes\n", "text/de.txt": "Hund\n"})
    assert targets(tmp_path, "text") == ["pes"]


def test_a_folder_gives_the_files_of_the_two_languages(tmp_path):
    entry = 'msgid "dog"\nmsgstr "{}"\n'.format
    right = {
        "a/MEMORY.TMX": tmx([("dog", "1")]),
        "a/b/job.sdlxliff": xliff([("2", "dog")], "cs-CZ", "en-US"),
        "messages.po": po(entry("3")),
        "news.EN": "dog\n",
        "news.ces.txt": "4\n",
        "my_table.csv": "cs,de,en\n5,Hund,dog\n",
        "cs-en.tsv": "6\tdog\n",
        "cs/strings.tsv": "dog\t7\n",
    }
    wrong = {
        "a/other.tmx": tmx([("dog", "Hund")], second="de"),
        "a/job.xlf": xliff([("dog", "Hund")], target="de"),
        "de.po": po(entry("Hund"), "de"),
        "en_GB.po": po(entry("hound"), "en_GB"),
        "news.de": "Hund\n",
        "en-de.tsv": "dog\tHund\n",
        "cs-de.tsv": "pes\tHund\n",
        "kab/strings.tsv": "dog\taydi\n",
        "package.json": '{\n"name": "x"\n}',
        ".old/memory.tmx": tmx([("dog", "0")]),
        "._memory.tmx": "\0",
    }
    write(tmp_path / "data", right | wrong)
    (tmp_path / "data/a/loop").symlink_to(tmp_path / "data")
    assert targets(tmp_path, "data") == list("1234567")
    assert split(tmp_path, "data").selection().left[tmp_path / "data/de.po"] == "other languages"
    assert targets(tmp_path, "data/**/*.sdlxliff") == ["2"]
    assert targets(tmp_path, "data/*/strings.tsv") == ["7"]
    assert targets(tmp_path, ["data/news.*", "data/messages.po", "data/*.po"]) == ["3", "4"]


@pytest.mark.parametrize(
    ("code", "folder"),
    {"ro": "ro", "pt": "pt", "pt-BR": "pt_BR", "sr": "sr", "zh-TW": "zh_Hant", "iw": "he"}.items(),
)
def test_of_a_hundred_locales_one_is_taken(code, folder):
    root = Path(django.__file__).parent / "conf/locale"
    assert split(root, ".", (code, "en")).files() == [root / folder / "LC_MESSAGES/django.po"]


def test_catalogues_do_not_pair_two_of_their_targets():
    with pytest.raises(MissingFile, match="has no file in de and ro"):
        split(Path(django.__file__).parent, "conf/locale", ("de", "ro")).files()


def test_a_broken_file_in_a_folder_is_refused_unless_it_is_anothers(tmp_path):
    write(tmp_path, {"my_data/one.tsv": "dog\tpes\n", "my_data/en-de.tmx": "<tmx"})
    assert targets(tmp_path, "my_data") == ["pes"]
    write(tmp_path, {"data/two.tmx": "<tmx"})
    with pytest.raises(InputError, match=r"two\.tmx, line 1"):
        targets(tmp_path, "data")


def test_a_zip_as_opus_gives_it(tmp_path):
    for czech in ("pes", "pejsek"):
        with zipfile.ZipFile(tmp_path / "cs-en.txt.zip", "w") as archive:
            for ending, text in {"en": "dog", "cs": czech, "ids": "1", "xml": "<a/>"}.items():
                archive.writestr(f"Books.cs-en.{ending}", text)
            archive.writestr("README", "About")
        assert targets(tmp_path, "cs-en.txt.zip") == targets(tmp_path, "*.zip") == [czech]
    assert split(tmp_path, "cs-en.txt.zip").files() == [tmp_path / "cs-en.txt.zip"]
    write(tmp_path, {"cut.zip": "PK"})
    with pytest.raises(InputError, match="cannot unpack"):
        targets(tmp_path, "cut.zip")


def test_a_prefix_or_a_file_comes_before_a_folder_or_a_glob(tmp_path):
    files = {"a.en": "dog", "a.cs": "pes", "a/b.tsv": "x\ty", "[b].tsv": "cat\tkočka"}
    write(tmp_path, files | {"b.tsv": "x\ty"})
    assert targets(tmp_path, ["a", "[b].tsv"]) == ["kočka", "pes"]


def test_only_a_change_to_the_files_taken_is_a_change(tmp_path):
    write(tmp_path, {"data/one.tsv": "dog\tpes\n", "more.tsv": "cat\tkočka\n"})
    train = split(tmp_path, ["data", "more.tsv"])
    sources = train.identify()
    write(tmp_path, {"data/en-de.tsv": "dog\tHund\n"})
    assert train.still_is(sources)
    assert split(tmp_path, ["data/one.tsv", "more.tsv"]).still_is(sources)
    assert not split(tmp_path, "data").still_is(sources)
    (tmp_path / "more.tsv").unlink()
    assert train.still_is(sources)
    write(tmp_path, {"data/two.tsv": "cow\tkráva\n"})
    assert not train.still_is(sources)


@pytest.mark.parametrize(
    ("train", "message"), [([], "a list of paths"), (["a", "b"], "also named as valid")]
)
def test_a_wrong_list_is_refused(train, message):
    with pytest.raises(ValidationError, match=message):
        CorpusSpec(languages=("en", "cs"), train=train, valid="b")


def test_check_says_which_files_it_took(tmp_path, capsys):
    plan = "model: m\nbase:\n  corpora:\n    - {languages: [en, bzd], train: [data]}\n"
    rows = "dog\tchichi\nhouse\tu\n"
    write(tmp_path, {"plan.yaml": plan, "data/en-bzd.tsv": rows, "data/en-de.tsv": rows})
    taken, left = (str(tmp_path / f"data/en-{code}.tsv") for code in ("bzd", "de"))
    for as_json in (False, True):
        check(tmp_path / "plan.yaml", Store.at(str(tmp_path / "store")), as_json, estimate=False)
    text, brace, rest = capsys.readouterr().out.partition("{")
    assert f"English and Bribri, train:\n  took {taken}\n  left {left}: other lang" in text
    (files,) = json.loads(brace + rest)["files"]
    assert (files["taken"], list(files["left"])) == ([taken], [left])


@pytest.mark.parametrize("train", ["~x.tsv", "~x*.tsv"])
def test_a_tilde_that_names_no_home_is_part_of_the_name(tmp_path, monkeypatch, train):
    write(tmp_path, {"~x.tsv": "dog\tpes\n"})
    assert targets(tmp_path, train) == ["pes"]
    spec = CorpusSpec(languages=("en", "cs"), train=train, general=train)
    assert general_location(spec, tmp_path).files() == [tmp_path / "~x.tsv"]
    monkeypatch.chdir(tmp_path)
    assert corpus_paths([train], ("en", "cs"), tmp_path / "plans")[0] == [f"../{train}"]


def test_a_tilde_may_name_the_home(tmp_path, monkeypatch):
    write(tmp_path, {"home/x.tsv": "dog\tpes\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert targets(tmp_path, "~/x.tsv") == ["pes"]
    assert corpus_paths(["~/x.tsv"], ("en", "cs"), tmp_path)[0] == ["~/x.tsv"]

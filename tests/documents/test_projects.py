"""Folders and several languages, with capitals in place of a model."""

import json
from pathlib import Path

import app_files
import pytest
import samples
import yaml

from orchestrator import InputError
from orchestrator.corpora.readers import Wanted, unreviewed_mark
from orchestrator.corpora.sources import Location
from orchestrator.documents.project import translate_paths
from orchestrator.documents.settings import Settings
from orchestrator.languages import Direction
from orchestrator.memory.memory import Memory
from orchestrator.text.layer import TextTranslation

DOG = '<resources>\n  <string name="a">Dog</string>\n</resources>\n'
# For each keyed format: its two paths, a file, the end of its last entry, and one more entry.
KEYED = [
    ("l/en.json", "l/de.json", '{\n  "a": "Dog",\n  "b": "Cat"\n}\n', '"Cat"', ',\n  "c": "Hen"'),
    ("l/en.yml", "l/de.yml", "en:\n  a: Dog\n  b: Cat\n", "Cat", "\n  c: Hen"),
    ("l/messages.properties", "l/messages_de.properties", "a=Dog\nb=Cat\n", "Cat", "\nc=Hen"),
    (
        "l/en.lproj/a.strings",
        "l/de.lproj/a.strings",
        '"a" = "Dog";\n"b" = "Cat";\n',
        '"Cat";',
        '\n"c" = "Hen";',
    ),
    (
        "l/values/strings.xml",
        "l/values-de/strings.xml",
        DOG.replace("</r", '  <string name="b">Cat</string>\n</r'),
        "Cat</string>",
        '\n  <string name="c">Hen</string>',
    ),
]


class Runs:
    """Translates, and keeps what the last run gave to the model."""

    def __call__(self, *paths, to="de", output=None, key=""):
        self.seen = []
        settings = [
            Settings(Direction("en", code), self._translate, Memory(code), 0, key + code)
            for code in to.split(",")
        ]
        self.results = list(translate_paths(paths, output and Path(output), settings))
        return {str(result.output or result.source): result.status for result in self.results}

    def _translate(self, texts):
        self.seen += [text.content for text in texts]
        return [TextTranslation([samples.shout(text.content)], 0, 0) for text in texts]

    @property
    def outdated(self):
        return [message for result in self.results for message in result.outdated]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Runs()


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, "utf-8")


def read(name):
    return Path(name).read_text("utf-8")


def edit(name, old, new):
    assert old in read(name)
    write({name: read(name).replace(old, new)})


def corpus(path):
    parts = Location(path, ("en", "de"), Path()).selection().parts
    return [pair for part in parts for pair in part.pairs(Wanted(("en", "de")))]


def test_a_tree_is_mirrored_and_a_second_run_translates_nothing(run):
    write({"docs/index.md": "# Dog\n", "docs/how-to/try-it.md": "Cat\n", "docs/logo.png": ""})
    write({"docs/package.json": '{"name": "shop"}', "docs/app.ts": "let a", "docs/.a.md": "Hen"})
    outputs = [
        f"out/{to}/{name}" for to in ("de", "it") for name in ("index.md", "how-to/try-it.md")
    ]
    skipped = dict.fromkeys(["docs/logo.png", "docs/package.json", "docs/app.ts"], "skipped")
    assert run("docs", to="de,it", output="out") == dict.fromkeys(outputs, "translated") | skipped
    assert read("out/it/index.md") == "# DOG\n"
    times = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*") if path.is_file()}
    assert run("docs", to="de,it", output="out") == dict.fromkeys(outputs, "unchanged") | skipped
    assert run.seen == [] and times == {path: path.stat().st_mtime_ns for path in times}


def test_only_changed_paragraphs_go_to_the_model_until_the_settings_change(run):
    write({"docs/a.md": "Dog\n\nCat\n"})
    run("docs")
    edit("docs/a.md", "Cat", "Hen")
    assert run("docs") == {"docs/a.de.md": "translated"} and run.seen == ["Hen"]
    assert read("docs/a.de.md") == "DOG\n\nHEN\n"
    run("docs", key="another glossary")
    assert run.seen == ["Dog", "Hen"]


def test_an_edited_or_foreign_document_is_never_replaced(run):
    write({"docs/a.md": "Dog\n", "docs/b.md": "Cat\n", "out/de/b.md": "Katze\n"})
    run("docs", output="out")
    edit("out/de/a.md", "DOG", "Hund")
    assert set(run("docs", output="out").values()) == {"kept"} and not run.outdated
    edit("docs/a.md", "Dog", "Hen")
    run("docs", output="out")
    assert "out/de/a.md has been edited, and docs/a.md has changed" in run.outdated[0]
    with pytest.raises(InputError, match="delete it first"):
        run("docs/a.md", output="out/de/a.md")
    assert (read("out/de/a.md"), read("out/de/b.md")) == ("Hund\n", "Katze\n")


def test_a_bad_file_does_not_stop_the_others(run):
    write({"l/a.en.json": "{", "l/b.md": "Dog"})
    statuses = run("l", "l/missing.md", "l/*.srt")
    failed = dict.fromkeys(["l/a.de.json", "l/missing.md", "l/*.srt"], "failed")
    assert statuses == failed | {"l/b.de.md": "translated"}
    assert not Path("l/a.de.json").exists()


@pytest.mark.parametrize(
    ("source", "given", "output", "expected"),
    [
        ("docs/en/a.md", "docs/en", None, "docs/pt-BR/a.md"),
        ("docs/en/a.md", "docs", "out", "out/pt-BR/a.md"),
        ("docs/en/a.md", "docs/en", "site/pt-BR", "site/pt-BR/a.md"),
        ("docs/b/a.md", "docs/**/*.md", "site/{lang}/docs", "site/pt-BR/docs/b/a.md"),
        ("a.md", "a.md", "a_{lang}.md", "a_pt-BR.md"),
        ("a.md", ".", "out", "out/pt-BR/a.md"),
        ("po/a.pot", "po", "out", "out/pt-BR/a.po"),
        ("res/values/a.xml", "res/values/a.xml", None, "res/values-pt-rBR/a.xml"),
        ("res/values-land/a.xml", "res", "out", "out/values-pt-rBR-land/a.xml"),
        ("Base.lproj/a.strings", ".", None, "pt-BR.lproj/a.strings"),
        ("a.properties", "a.properties", None, "a_pt_BR.properties"),
        ("_locales/en/messages.json", ".", None, "_locales/pt_BR/messages.json"),
        ("i18n/app_en.ts", "i18n", None, "i18n/app_pt_BR.ts"),
    ],
)
def test_where_a_translation_goes(run, source, given, output, expected):
    contents = app_files.KEYED | {"a.md": "Dog", "a.pot": samples.PO, "a.ts": app_files.QT}
    write({source: contents[f"a{Path(source).suffix}"]})
    assert run(given, to="pt-BR", output=output) == {expected: "translated"}
    if given != source:
        assert run(given, to="pt-BR", output=output) == {expected: "unchanged"}


def test_translations_among_the_sources_are_not_translated_again(run):
    names = ["a.md", "a.es.md", "ja/a.md", "os/b.md", "locales/en.json", "locales/es.json"]
    write({f"p/{name}": '"Dog"' for name in names} | {"p/values-es/a.xml": DOG})
    run("p", output="out")
    skipped = {str(r.source)[2:]: r.reason for r in run.results if r.status == "skipped"}
    assert skipped.keys() == {"a.es.md", "ja/a.md", "locales/es.json", "values-es/a.xml"}
    assert skipped["ja/a.md"] == "in ja, by its path" and Path("out/de/os/b.md").exists()


def test_of_two_varieties_of_the_source_the_general_one_is_translated(run):
    write({"l/en-GB.json": '{"a": "A lorry"}', "l/en.json": '{"a": "Truck"}'})
    write({"l/messages.properties": "a=Dog\n", "l/messages_en.properties": ""})
    statuses = run("l")
    assert statuses["l/en-GB.json"] == statuses["l/messages_en.properties"] == "skipped"
    assert "TRUCK" in read("l/de.json") and read("l/messages_de.properties") == "a=DOG\n"


def test_a_targets_own_catalogue_is_filled_in_and_not_its_template(run):
    entries = 'msgid "Dog"\nmsgstr "{}"\n\nmsgid "Cat"\nmsgstr ""\n'
    write({"po/en.po": entries.format(""), "po/de.po": entries.format("Hund")})
    assert run("po", to="de,fr", output="out").keys() == {"out/de.po", "out/fr.po"}
    assert '"Hund"' in read("out/de.po") and '"CAT"' in read("out/de.po")
    assert '"DOG"' in read("out/fr.po")


def test_a_string_catalogue_gets_all_languages_in_one_file(run):
    write({"app/a.xcstrings": app_files.XCSTRINGS})
    assert run("app", to="de,fr", output="out") == {"out/a.xcstrings": "translated"}
    hello = json.loads(read("out/a.xcstrings"))["strings"]["Hello %@"]
    assert list(hello["localizations"]) == ["de", "fr"]
    assert run("app", to="cs", output="out") == {"out/a.xcstrings": "failed"}


@pytest.mark.parametrize(("source", "output", "content", "last", "more"), KEYED)
def test_a_keyed_file_gains_messages_and_keeps_edits(run, source, output, content, last, more):
    write({source: content})
    assert run("l") == {output: "translated"}
    assert all(map(unreviewed_mark, corpus("l"))) and len(corpus(output)) == 2
    edit(output, "DOG", "Hund")
    edit(source, last, last.replace("Cat", "Cow") + more)
    assert run("l") == {output: "translated"} and run.seen == ["Cow", "Hen"] and not run.outdated
    expected = read(source).replace("Dog", "Hund").replace("en:", "de:")
    assert read(output) == expected.replace("Cow", "COW").replace("Hen", "HEN")
    assert corpus("l") == [("Dog", "Hund"), ("Cow", ""), ("Hen", "")]
    assert run("l") == {output: "unchanged"} and run.seen == []

    edit(source, "Dog", "Fox")
    assert run("l") == {output: "unchanged"} and "a: its source has changed" in run.outdated[0]
    assert "earlier source" in unreviewed_mark(corpus("l")[0])
    edit(output, "Hund", "Fuchs")
    assert corpus("l")[0] == ("Fox", "Fuchs")
    Path(output).with_name(f".{Path(output).name}.unreviewed").unlink()
    assert corpus("l")[1] == ("Cow", "COW")


def test_a_persons_file_gains_only_what_it_lacks(run):
    theirs = (
        "# By Ann\nde:\n    dogs:\n        few: Hunde  # rare\n    title:\n    days: [Montag]\n"
    )
    write({"l/en.yml": app_files.YAML, "l/de.yml": theirs})
    run("l")
    assert read("l/de.yml").startswith(theirs[: theirs.index("    title")])
    merged = yaml.safe_load(read("l/de.yml"))["de"]
    assert merged["dogs"] == {"few": "Hunde", "one": "ONE DOG", "other": "%{count} DOGS"}
    assert (merged["title"], merged["terms"]) == ("A SMALL SHOP", "FIRST LINE\nSECOND LINE\n")
    assert merged["days"] == ["Montag"] and "days: it has other items" in run.outdated[0]


@pytest.mark.parametrize("theirs", ["", "{}", '{"cart": {}}', '{"title": "", "cart": null}'])
def test_the_gaps_that_tools_leave_are_filled(run, theirs):
    write({"l/en.json": app_files.JSON, "l/de.json": theirs})
    run("l")
    cart = {"empty": "NO ITEMS", "steps": ["CHOOSE", "PAY"]}
    assert json.loads(read("l/de.json")) == {"title": "A SMALL SHOP", "cart": cart}
    assert all(map(unreviewed_mark, corpus("l")))


def test_reformatting_or_renaming_a_key_confirms_nothing(run):
    write({"l/en.json": app_files.JSON})
    run("l")
    for name in ("l/en.json", "l/de.json"):
        write({name: json.dumps(json.loads(read(name))).replace('"title"', '"name"')})
    for _ in range(2):
        assert len(corpus("l")) == 4 and all(map(unreviewed_mark, corpus("l")))
        run("l")


def test_a_damaged_record_or_translation_is_refused_and_left_alone(run):
    write({"l/en.json": app_files.JSON})
    run("l")
    edit("l/de.json", '{\n  "title', '{,"title')
    before = read("l/de.json")
    assert run("l") == {"l/de.json": "failed"} and "l/de.json, line 1" in run.results[0].reason
    write({"l/.de.json.unreviewed": "<<<<<<< HEAD\n"})
    assert run("l") == {"l/de.json": "failed"} and read("l/de.json") == before
    write({"l/de.json": '{"title": "A SMALL SHOP"}'})
    with pytest.raises(InputError, match="is damaged"):
        corpus("l")

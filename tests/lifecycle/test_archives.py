"""`pack` and `unpack`."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import toy
from commands import few_pairs, in_process, table

import orchestrator
from orchestrator.corpora.heldout import put_renamed
from orchestrator.languages import Direction
from orchestrator.store.files import checksums
from orchestrator.store.models import MANIFEST, Store

STORES = sorted((Path(__file__).parents[1] / "stores").glob("format-[123]*"))


@pytest.fixture
def lingraft(monkeypatch, capsys):
    return in_process(monkeypatch, capsys)


def translations(folder, project, source, target):
    model = orchestrator.load("toy", store=folder / "store")
    lines = toy.lines(project, f"test.{source}")[:5]
    return model.translate_with_warnings(lines, source=source, target=target)


def test_a_packed_model_takes_a_new_episode_in_another_store(lingraft, project, tmp_path):
    file, theirs = tmp_path / "toy.lingraft", tmp_path / "theirs"
    orchestrator.remember("toy", [("A secret", "Geheim")], source="en", target="de", **at(project))
    said = lingraft(project, "pack", "toy", file)
    assert "has toy@2" in said and "no translation memory" in said and "--include memory" in said
    content = file.read_bytes()
    assert b"memory.en-de" not in content and str(project).encode() not in content
    for name in ("valid.en", "valid.cs", "test.de"):
        assert not any(line.encode() in content for line in toy.lines(project, name))

    assert "It is in production" in lingraft(theirs, "unpack", file)
    assert "already" in lingraft(theirs, "unpack", file, code=2)
    for code in ("en", "de", "fr", "cs"):  # files with the names that the packed plan has
        table(theirs / f"data/train.{code}", code, [])
    greek = table(theirs / "greek.tsv", "el", few_pairs(project, "el"))
    lingraft(theirs, "add", "toy", "--from", "en", "--to", "el", greek)
    model = toy.stored(theirs)
    assert (model.numbers(), model.production(), model.version(3).parent) == ([1, 2, 3], 3, 2)
    for direction in (("en", "cs"), ("de", "cs"), ("fr", "en")):
        assert translations(theirs, project, *direction) == translations(
            project, project, *direction
        )
    before, after = (model.version(number).assessment.served_routes for number in (2, 3))
    assert before.items() < after.items()
    assert "en-cs" in lingraft(theirs, "status", "toy@2") and lingraft(theirs, "report", "toy")

    lingraft(theirs, "remove", "toy", "--language", "cs", "--yes")
    assert [version.episode for version in model.ancestry(model.production())] == ["base", "en-el"]


def at(folder):
    return {"store": folder / "store"}


def test_text_goes_along_when_asked_for_also_into_a_bucket(lingraft, project, tmp_path, bucket):
    file, ours = tmp_path / "toy.lingraft", toy.stored(project)
    orchestrator.remember("toy", [("A secret", "Geheim")], source="en", target="de", **at(project))
    (ours.suggestions / "en-de.jsonl").write(b'{"en": "dog", "de": "Hund"}\n')
    assert "all its translation memory" in lingraft(
        project, "pack", "toy", file, "--include", "all"
    )
    lingraft(project, "unpack", file, "--name", "copy", "--store", bucket)
    copy = Store.at(bucket).model("copy")
    assert copy.versions() == ours.versions() and copy.suggestions.names() == ["en-de.jsonl"]
    assert copy.data_stage(copy.version(2)).files()
    loaded = orchestrator.load("copy", store=bucket)
    assert loaded.translate(["A secret"], source="en", target="de") == ["Geheim"]


@pytest.mark.parametrize("store", STORES, ids=lambda path: path.name)
def test_a_store_of_an_earlier_release_can_be_packed(lingraft, store, tmp_path):
    shutil.copytree(store, tmp_path / "store")
    case = json.loads((store / "expected.json").read_text("utf-8"))[-1]
    assert "no plan" in lingraft(tmp_path, "pack", case["model"], "old.lingraft")
    lingraft(tmp_path, "unpack", "old.lingraft", "--store", "other")
    model = orchestrator.load(case["model"], store=tmp_path / "other")
    outputs = model.translate(case["texts"], source=case["source"], target=case["target"])
    assert outputs == case["outputs"]


def repacked(file, change, with_checksums=True):
    """Write the archive again after `change` has had its members, by name."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members.pop("archive.json"))
    change(members)
    if with_checksums:
        index["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in (members | {"archive.json": json.dumps(index)}).items():
            archive.writestr(name, data)


def editing(name, edit):
    def change(members):
        edit(content := json.loads(members[name]))
        members[name] = json.dumps(content).encode()

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({"../outside": b""}), "is no part of a model"),
        (lambda members: members.pop("versions/1/weights.safetensors"), "weights.safetensors"),
        (editing("versions/2/version.json", lambda v: v.update(stages=["../.."])), "is no name"),
        (editing("versions/2/version.json", lambda v: v.update(parent=2)), "not before it"),
        (
            editing(
                "versions/2/vocabulary.json", lambda v: v["languages"]["cs"].update(reader="/x")
            ),
            "is no name",
        ),
        (
            editing(
                "versions/1/graft.json",
                lambda header: header["architecture"]["config"].update(attn_implementation="a/b"),
            ),
            "can load code",
        ),
    ],
)
def test_a_wrong_archive_leaves_nothing_behind(lingraft, trained, tmp_path, change, message):
    lingraft(tmp_path, "pack", "toy", "toy.lingraft", "--store", trained / "store")
    repacked(tmp_path / "toy.lingraft", change)
    assert message in lingraft(tmp_path, "unpack", "toy.lingraft", code=2)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["store", "toy.lingraft"]


def test_damage_is_named(lingraft, trained, tmp_path):
    lingraft(tmp_path, "pack", "toy", file := tmp_path / "a", "--store", trained / "store")
    repacked(file, lambda members: members.update({"verdicts/2.json": b"{}"}), with_checksums=False)
    assert "verdicts/2.json does not have its checksum" in lingraft(
        tmp_path, "unpack", file, code=2
    )
    file.write_bytes(file.read_bytes()[:-100])
    assert "get a new copy" in lingraft(tmp_path, "unpack", file, code=2)


def test_a_packed_plan_neither_serves_nor_reads_paths(lingraft, trained, tmp_path):
    def edit(kept):
        kept["content"]["serve"] = {"allow_anonymous": True}
        kept["content"]["episodes"][0] |= {"stored": None, "seed": 5}

    lingraft(tmp_path, "pack", "toy", file := tmp_path / "a", "--store", trained / "store")
    repacked(file, editing("plans/2.json", edit))
    lingraft(tmp_path, "unpack", file)
    content = toy.stored(tmp_path).kept_plan(2).content
    assert "serve" not in content and content["episodes"][0]["stored"]


def test_only_what_belongs_to_the_packed_versions_is_installed(lingraft, trained, tmp_path):
    strays = ["verdicts/3.json", "retests/3.json", f"stages/method-{'0' * 16}/curve.json"]
    lingraft(tmp_path, "pack", "toy", file := tmp_path / "a", "--store", trained / "store")
    repacked(file, lambda members: members.update(dict.fromkeys(strays, b"{}")))
    lingraft(tmp_path, "unpack", file)
    assert not [name for name in strays if (tmp_path / "store/models/toy" / name).exists()]


def test_an_archive_cannot_pass_its_weights_off_as_another_models(
    lingraft, project, tmp_path, monkeypatch
):
    def zero_the_base(members):
        weights = safetensors.torch.load(members[name := "versions/1/weights.safetensors"])
        members[name] = safetensors.torch.save({key: 0 * value for key, value in weights.items()})
        files = {"weights.safetensors": hashlib.sha256(members[name]).hexdigest()}
        editing("versions/1/version.json", lambda version: version["files"].update(files))(members)

    monkeypatch.setenv("LINGRAFT_CONVERSIONS", str(tmp_path / "conversions"))
    lingraft(project, "pack", "toy", file := tmp_path / "a")
    repacked(file, zero_the_base)
    lingraft(tmp_path, "unpack", file)  # which converts en-cs, under the digests that ours has
    ours = [result.text for result in translations(project, project, "en", "cs")]
    assert ours[0] == toy.lines(project, "test.cs")[0]


def test_words_that_post_edits_replace_go_only_with_validation_text(lingraft, project, tmp_path):
    model, folder = toy.stored(project), project / "store/models/toy/versions/2"
    put_renamed(folder, Direction("en", "cs"), ["Nowak"])
    version = model.manifest(2)
    files = {name: checksum for name, checksum in checksums(folder).items() if name != MANIFEST}
    settings = version.settings | {"renamed": "Nowak to Novak"}
    version.changed(files=files, settings=settings).write(folder / MANIFEST)
    lingraft(project, "pack", "toy", file := tmp_path / "a")
    assert b"Nowak" not in file.read_bytes()

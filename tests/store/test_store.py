"""The store, on a disk and on a real S3 server."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import toy
from endpoint import eventually
from safetensors.torch import load_file
from toy import CZECH, corpus

import orchestrator
from orchestrator.cli.app import main
from orchestrator.cli.gc import collect
from orchestrator.controller import release
from orchestrator.corpora.sources import Location, MissingFile
from orchestrator.families.architecture import SHARED
from orchestrator.store import bucket as bucket_module
from orchestrator.store import lease
from orchestrator.store.models import Store
from orchestrator.store.path import Damaged
from orchestrator.store.stages import Stage
from orchestrator.training.trainer import Trainer


@pytest.fixture(autouse=True)
def quick_leases_and_a_cache_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.5)


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    return Store.at(request.getfixturevalue("bucket") if request.param == "s3" else tmp_path / "s")


@pytest.fixture
def model(store, trained):
    toy.upload(trained / "store", store.root)
    return store.model("toy")


def forget_cache():
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)


def test_listing_is_paged_and_removal_spares_a_longer_name(store, monkeypatch):
    monkeypatch.setattr(bucket_module, "PAGE_SIZE", 2)
    names = ["1", "10", "2 ř+%", "3", "4"]
    for name in names:
        for file in "abc":
            (store.root / name / file).write(b"12345")
    assert (store.root.names(), (store.root / "1").size()) == (names, 15)
    (store.root / "1").remove()
    assert [(store.root / name).size() for name in names] == [0, 15, 15, 15, 15]
    assert store.root.names() == names[1:]


def test_of_many_who_swap_one_wins(store):
    file = store.root / "pointer"
    for seen in (None, b"seen"):
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(file.swap, [seen] * 8, [bytes([n]) for n in range(8)]))
        assert (sum(won), file.read()) == (1, bytes([won.index(True)]))
        file.write(b"seen")


def test_two_promotions_cannot_both_win(model, monkeypatch):
    toy.promote_unchecked(model, 1)
    both_have_looked = threading.Barrier(2)
    monkeypatch.setattr(release, "_try_out", lambda *_: both_have_looked.wait(60))
    with ThreadPoolExecutor(2) as pool:
        moves = [pool.submit(release.promote, model, 2), pool.submit(release.roll_back, model)]
    [failure] = filter(None, (move.exception() for move in moves))
    assert "another command has just put toy@2" in str(failure)
    assert model.promotions().stack == ([1, 2] if moves[0].exception() else [1, 2, 1, 2])


def test_a_second_run_is_refused(store):
    with store.model("toy").claim():
        time.sleep(lease.BEAT_SECONDS * (lease.MISSED_BEATS + 1))
        with pytest.raises(orchestrator.LingraftError, match="another run"):
            store.model("toy").claim().__enter__()
    with store.model("toy").claim():
        pass


def test_a_dead_runs_claim_is_taken_over(bucket):
    model = Store.at(bucket).model("toy")
    (model.folder / "run.lock").write(b"dead 7")
    with model.claim():
        assert not (model.folder / "run.lock").read().startswith(b"dead")


@pytest.mark.parametrize("change", ["version", "verdict", "production", "removal"])
def test_a_run_that_has_lost_its_claim_writes_nothing(bucket, trained, monkeypatch, change):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 60)  # it has not noticed
    model = Store.at(bucket).model("toy")
    toy.upload(trained / "store", model.store.root)
    changes = {
        "version": lambda: model.add(model.version(2).changed(version=3), [Path(__file__)]),
        "verdict": lambda: model.set_verdict(3, model.verdict(2)),
        "production": lambda: toy.promote_unchecked(model, 1),
        "removal": model.stages.folder.remove,
    }
    with model.claim():
        (model.folder / "run.lock").write(b"rival")
        before = model.folder.size()
        with pytest.raises(lease.LeaseLost, match=r"another process took over .*run\.lock"):
            changes[change]()
    assert (model.folder.size(), (model.folder / "run.lock").read()) == (before, b"rival")


def test_a_run_that_has_lost_its_claim_is_interrupted(bucket, request):
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # as in a Ray job
    request.addfinalizer(lambda: signal.pthread_sigmask(signal.SIG_SETMASK, blocked))
    model = Store.at(bucket).model("toy")

    def train():
        with model.claim():
            (model.folder / "run.lock").write(b"rival")
            time.sleep(60)

    with pytest.raises(lease.LeaseLost):
        train()


def test_a_request_that_hangs_does_not_stop_the_beats(bucket, monkeypatch):
    file, client = Store.at(bucket).root / "run.lock", bucket_module._client
    with socket.create_server(("127.0.0.1", 0)) as silent, file.lock(wait=False):
        with monkeypatch.context() as outage:
            outage.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
            outage.setattr(bucket_module, "_client", client.__wrapped__)
            hanging = silent.accept()[0]
        with hanging:
            before = file.read()
            assert eventually(lambda: file.read() != before, 30)  # S3's own limit is a minute


def test_a_damaged_version_is_named_and_not_promoted(model):
    assert release.roll_back(model) == 1
    file = model.folder / "versions" / "2" / "values.safetensors"
    file.write(file.read()[:-1] + b"\xff")
    forget_cache()
    with pytest.raises(orchestrator.LingraftError, match=r"2/values\.safetensors is missing or d"):
        release.promote(model, 2)
    assert model.production() == 1


def test_a_damaged_stage_is_named_and_removed(store):
    stage = store.model("toy").stages.stage("probe", 1)
    for content in ("first", "second"):
        with stage.building() as draft:
            (draft / "file").write_text(content)
    forget_cache()
    assert (stage.folder() / "file").read_text() == "first"
    (stage.path / "file").write(b"other")
    forget_cache()
    with pytest.raises(Damaged, match=r"/file is missing or damaged; run again"):
        stage.folder()
    assert not stage.exists()


def test_a_damaged_cache_heals_and_half_a_version_is_none(bucket, trained):
    model = Store.at(bucket).model("toy")
    toy.upload(trained / "store", model.store.root)
    (model.folder / "versions" / "3" / "values.safetensors").write(b"no manifest followed")
    assert model.numbers() == [1, 2]
    (model.version_folder(2) / "values.safetensors").write_bytes(b"rot")
    english, czech = (toy.lines(trained, f"test.{code}")[:1] for code in ("en", "cs"))
    loaded = orchestrator.load("toy", store=bucket)
    assert loaded.translate(english, source="en", target="cs") == czech


KILLED_UPLOAD = """
import os, sys
from orchestrator.store.models import Store
with (Store.at(sys.argv[1]).root / "stage").building("manifest") as draft:
    (draft / "weights").write_bytes(b"half")
    os._exit(9)
"""


def test_a_killed_upload_leaves_its_files_in_the_cache_only_until_the_next(bucket, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_UPLOAD, bucket], check=False)
    [abandoned] = (tmp_path / "cache").rglob("weights")
    with (Store.at(bucket).root / "stage").building("manifest") as draft:
        (draft / "manifest").write_bytes(b"whole")
    assert not abandoned.exists()


def test_gc_removes_lost_trials_and_checkpoints_and_keeps_versions(model, project):
    greek = toy.episode("greek", corpus("en", "el"), steps=4, tune={"dropout": [0, 0.01]})
    toy.run_here(project, toy.base(), CZECH, greek, model=model)
    (model.checkpoints / "probe-0" / "7" / "course.json").write(b"{}")

    def count(kind):
        return sum(name.startswith(kind) for name in model.stages.folder.names())

    collect(model.store, "toy", everything=False, dry_run=True)
    assert (count("method"), count("probe"), model.checkpoints.size()) == (3, 2, 2)
    collect(model.store, None, everything=False, dry_run=False)
    assert (count("method"), count("probe"), model.checkpoints.size()) == (2, 2, 0)
    collect(model.store, "toy", everything=True, dry_run=False)
    assert model.stages.folder.names() == sorted(model.data_stage(v).name for v in model.versions())
    forget_cache()
    assert toy.run_here(project, toy.base(), CZECH, greek, model=model).numbers() == [1, 2, 3]
    assert len(model.overlay_folders(3)) == 3


def test_a_finished_run_keeps_no_second_copy_and_still_reuses_its_stages(
    bucket, fresh, monkeypatch
):
    base, czech = toy.base(steps=2), toy.episode("czech", corpus("en", "cs"), steps=2)
    model = toy.run_here(fresh, base, czech, model=Store.at(bucket).model("toy"))
    stages = {name.partition("-")[0]: name for name in model.stages.folder.names()}
    assert "mask" not in stages
    for kind in ("base", "method"):
        assert (model.stages.folder / stages[kind]).names() == ["curve.json", "stage.json"]
    probe = load_file(Stage(model.stages.folder / stages["probe"]).folder() / "tensors.safetensors")
    new_rows = load_file(model.version_folder(2) / "values.safetensors")[SHARED]
    assert probe[SHARED].shape == new_rows.shape

    forget_cache()
    monkeypatch.delattr(Trainer, "step")
    toy.run_here(fresh, base | {"protect": ["ID[0-9]+"]}, czech, model=model)
    assert [version.files for version in model.ancestry(4)] == [
        version.files for version in model.ancestry(2)
    ]


def test_an_episode_that_trains_twice_keeps_no_second_copy_either(fresh):
    (fresh / "data" / "news.cs").write_text("\n".join(toy.lines(fresh, "test.cs")[0].split()))
    pairs, plain = corpus("en", "cs", directions=["en-cs"]), {"cs": "data/news"}
    czech = toy.episode("czech", pairs, steps=2, method="delta", monolingual=plain)
    model = toy.run_here(fresh, toy.base(steps=2), czech)
    first, own = (name for name in model.version(2).stages if name.startswith("method"))
    assert (model.stages.folder / own).names() == ["curve.json", "stage.json"]
    assert Stage(model.stages.folder / first).folder().name == first


def test_status_says_what_takes_the_room(project, capsys):
    model = toy.stored(project)
    (model.checkpoints / "probe-0" / "7" / "course.json").write(b"x" * 5000)
    for flags in (["--json"], []):
        with pytest.raises(SystemExit, match="0"):
            main(["status", "toy", *flags, "--store", str(project / "store")])
    output = capsys.readouterr().out
    parts = json.JSONDecoder().raw_decode(output)[0]["bytes"]
    assert parts["checkpoints"] == 5000 and parts["probes"] > 100_000
    assert sum(parts.values()) == pytest.approx(model.store.root.size(), rel=0.01)
    assert re.search(r"checkpoints +5\.0 kB +lingraft gc toy", output)


def test_a_corpus_on_s3_is_downloaded_again_only_when_it_has_changed(bucket, tmp_path):
    root, location = Store.at(bucket).root, Location(f"{bucket}/train", ("en", "cs"), tmp_path)
    (root / "train.en").write(b"dog\n")
    with pytest.raises(MissingFile, match=rf"{bucket}/train\.cs does not exist"):
        location.files()
    (root / "train.cs").write(b"pes\n")
    sources = location.identify()
    forget_cache()
    assert location.still_is(sources) and not Path(os.environ["XDG_CACHE_HOME"]).exists()
    location.files()[1].write_text("rot")
    assert location.files()[1].read_text() == "pes\n"
    (root / "train.cs").write(b"les\n")
    assert not location.still_is(sources)


def test_a_missing_bucket_is_bad_input(bucket):
    with pytest.raises(orchestrator.InputError, match="no bucket absent"):
        orchestrator.load("toy", store="s3://absent/store")


def test_a_stage_lets_its_callers_error_through(store):
    stage = store.model("toy").stages.stage("probe", 1)
    with pytest.raises(FileExistsError), stage.building() as draft:
        draft.mkdir()
    assert not stage.exists()


def test_what_is_stored_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    model = Store.at(tmp_path).model("toy")
    stage, synced = model.stages.stage("probe", 1), []
    pointer = (model.folder / "production.json").path

    def note(descriptor):
        synced.append((os.fstat(descriptor).st_ino, target.exists()))

    monkeypatch.setattr(os, "fsync", note)
    target = pointer
    toy.promote_unchecked(model, 1)
    assert synced == [(pointer.stat().st_ino, False), (pointer.parent.stat().st_ino, True)]

    target = stage.path.path
    with stage.building() as draft:
        (draft / "0").mkdir()
        (draft / "0" / "ids").write_text("1")
    assert {(path.stat().st_ino, False) for path in [target, *target.rglob("*")]} <= {*synced}
    assert synced[-1] == (target.parent.stat().st_ino, True)


def test_gc_keeps_the_tokens_of_a_released_store(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stores/format-3-pretrained", tmp_path / "store")
    model = toy.stored(tmp_path)
    collect(model.store, "toy", everything=True, dry_run=False)
    assert model.stages.folder.names() == sorted(v.stages[0] for v in model.versions()[1:])

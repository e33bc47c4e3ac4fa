"""What keeps a plan from running on given hardware, found before it trains."""

import ctypes.util
import os
import re
import shutil
from importlib.metadata import distributions
from pathlib import Path
from unittest import mock

import ctranslate2
import psutil
import pytest
import servers
import torch
import toy

from orchestrator.cli.app import main
from orchestrator.cluster.checks import examine
from orchestrator.cluster.demands import with_demands
from orchestrator.cluster.hardware import Fleet, Hardware
from orchestrator.cluster.nodes import Nodes, Reservation
from orchestrator.cluster.requirements import Demands
from orchestrator.controller.planning import resolve_plan
from orchestrator.engines import ctranslate, cuda
from orchestrator.errors import InputError, LingraftError
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.store import bucket as bucket_module
from orchestrator.store.models import Store

GREEK = toy.episode("greek", toy.corpus("en", "el"))
HUGE = toy.base() | {"size": toy.SIZE | {"width": 2**16, "encoder_layers": 64}}


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def doctor(tmp_path, capsys):
    """Runs the command, and returns its output and its faults by their subjects."""

    def run(*arguments, store=tmp_path / "store"):
        with pytest.raises(SystemExit) as ended:
            main(["doctor", *map(str, arguments), "--store", str(store)])
        output = capsys.readouterr().out
        faults = dict(re.findall(r"^  FAULT (\S+) +(.*)", output, re.MULTILINE))
        assert ended.value.code == bool(faults), output
        return output, faults

    return run


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Puts an nvidia-smi on the path that reports one card, and says what torch was built for."""

    def install(driver, built_for):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{driver}, Tesla T4'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.setattr(torch.version, "cuda", built_for)

    return install


def test_a_sound_machine_passes_and_gets_no_store(doctor, tmp_path):
    output, faults = doctor()
    assert not faults and not (tmp_path / "store").exists()
    assert re.findall(r"ok +(\S+)", output) == ["store", "MLflow", "device", "torch", "CTranslate2"]
    assert re.search(r"trains here in (bfloat16|float32)", output)


def test_only_what_is_left_of_a_plan_needs_memory(doctor, project):
    store = project / "store"
    assert "memory" not in doctor(project / "plan.yaml", store=store)[0]
    output, faults = doctor(toy.write_plan(project, toy.base(), toy.CZECH, GREEK), store=store)
    assert not faults and "the probe of greek needs about" in output


def test_a_plan_that_cannot_fit_is_a_fault_and_stops_the_first_worker(doctor, fresh):
    path, model = toy.write_plan(fresh, HUGE, toy.CZECH), toy.stored(fresh)
    output, _ = doctor(path)
    assert re.search(r"FAULT memory +training the base needs about [\d,.]+ GB.*fsdp", output)
    assert re.search(r"FAULT memory +scoring czech needs about.*bfloat16", output)
    plan = load_plan(path)
    fleet = Fleet.granted(plan.resources, Nodes({"one": {"CPU": 1}}))
    fleet = with_demands(fleet, resolve_plan(plan, model, unwatched), model, None)
    with pytest.raises(LingraftError, match="memory: training the base needs"):
        fleet.scoring.configure_worker()


@pytest.mark.parametrize(
    ("driver", "built_for", "cause"),
    [
        ("580.65.06", None, "built without CUDA, so it cannot use the Tesla T4"),
        ("570.133.20", "13.0", "driver is 570.133.20, but torch's CUDA 13.0 needs 580"),
    ],
)
def test_a_card_that_torch_cannot_use_is_a_fault_and_stops_a_worker(
    doctor, card, fresh, driver, built_for, cause
):
    card(driver, built_for)
    assert cause in doctor()[1]["GPU"]
    assert cause in doctor(toy.write_plan(fresh, toy.base()))[1]["GPU"]
    on_the_cpu = toy.write_plan(fresh, toy.base(), resources={"training": {"gpus": 0}})
    assert not doctor(on_the_cpu)[1]
    with pytest.raises(LingraftError, match=f"(?s)was given a GPU.*{cause}.*set gpus to 0"):
        Hardware(1, Reservation(1, 1, None)).configure_worker()
    with pytest.raises(LingraftError, match=cause):
        cuda.require_cuda()


def test_a_hidden_card_is_named(card, monkeypatch):
    card("580.65.06", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES='' hides every card" in cuda.cuda_fault()


def test_a_card_that_is_too_old_is_a_fault(doctor, card, monkeypatch):
    card("580.65.06", "13.0")
    answers = {"is_available": True, "get_device_name": "Tesla V100"}
    answers |= {
        "get_arch_list": ["sm_75", "sm_100", "compute_120"],
        "get_device_capability": (7, 0),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    assert "V100 has compute capability 7.0, but this torch needs 7.5" in doctor()[1]["GPU"]
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 5))
    assert cuda.cuda_fault() is None


def test_a_gpu_that_is_not_there_is_a_fault(doctor, fresh):
    plan = toy.write_plan(fresh, toy.base(), resources={"training": {"gpus": 1}})
    assert "1 GPU, but the cluster has room for 0" in doctor(plan)[1]["resources"]


@pytest.mark.skipif(
    bool([*distributions(name="nvidia-cublas-cu12")] or ctypes.util.find_library("cublas")),
    reason="cuBLAS is installed",
)
def test_ctranslate2_on_a_gpu_loads_cublas_12_or_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(ctranslate, "best_device", lambda: torch.device("cuda"))
    with pytest.raises(LingraftError, match=r"needs libcublas\.so\.12.*'\.\[gpu\]'"):
        ctranslate.open_translator(str(tmp_path), "float32")

    (info := tmp_path / "nvidia_cublas_cu12-12.8.dist-info").mkdir()
    (info / "METADATA").write_text("Name: nvidia-cublas-cu12")
    (library := tmp_path / "nvidia/cublas/lib/libcublas.so.12").parent.mkdir(parents=True)
    shutil.copy(next(Path(psutil.__file__).parent.glob("*.so")), library)  # any will do
    monkeypatch.syspath_prepend(tmp_path)
    cuda.load_cublas()
    assert str(library) in Path("/proc/self/maps").read_text()


def test_ctranslate2_runs_on_the_workers_own_card_and_not_the_nodes_first(monkeypatch):
    monkeypatch.setattr(torch, "cuda", mock.MagicMock(**{"current_device.return_value": 3}))
    monkeypatch.setattr(cuda, "cuda_fault", lambda: None)
    monkeypatch.setattr("orchestrator.cluster.checks.try_torch", mock.Mock())
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda device: {"float32"})
    monkeypatch.setattr(ctranslate2, "Translator", opened := mock.Mock())
    monkeypatch.setattr(ctranslate, "load_cublas", lambda: None)
    list(examine(True, Demands()))
    ctranslate.open_translator("model", "float32")
    assert [call.kwargs["device_index"] for call in opened.call_args_list] == [3, 3]


def test_a_precision_that_the_device_lacks_is_a_fault(doctor, fresh, monkeypatch):
    plan = toy.write_plan(fresh, toy.base() | {"precision": "int8"})
    assert not doctor(plan)[1]
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda device: {"float32"})
    assert "no int8 on this device" in doctor(plan)[1]["CTranslate2"]


def test_a_store_that_takes_no_writes_is_a_fault(doctor, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write in" in doctor(store=tmp_path / "file" / "store")[1]["store"]


def test_a_worker_that_cannot_see_the_store_stops(tmp_path):
    demands = Demands(marker=Store.at(tmp_path).root / "run.lock")
    with pytest.raises(LingraftError, match=r"store: this node cannot see .* every node mounts"):
        Hardware(1, Reservation(1, 0, None), demands).configure_worker()


def test_an_s3_server_must_honour_conditions(doctor, bucket, monkeypatch):
    assert not doctor(store=bucket)[1] and not Store.at(bucket).root.names()
    assert "no bucket absent" in doctor(store="s3://absent")[1]["store"]
    write = bucket_module.InBucket.write
    monkeypatch.setattr(bucket_module.InBucket, "write", lambda *both, **_: write(*both))
    assert "ignores If-Match" in doctor(store=bucket)[1]["store"]


def test_servers_that_are_down_are_faults(doctor, monkeypatch):
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:secret@{address}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("RAY_ADDRESS", address)
    output, faults = doctor()
    assert f"nothing answers at {address}" in faults["MLflow"] and "secret" not in output
    assert "cannot join Ray" in faults["Ray"]


@pytest.mark.parametrize(
    ("resources", "key"),
    [
        ({"training": {"workers": 2, "gpus": 0.5}}, "training"),
        ({"training": {"gpus": 0.5}, "trials": {"workers": 2}}, "trials"),
    ],
)
def test_two_workers_cannot_share_a_card(tmp_path, resources, key):
    with pytest.raises(InputError, match=rf"line \d+: .*{key} has 2 workers .* NCCL refuses"):
        load_plan(toy.write_plan(tmp_path, toy.base(), resources=resources))


def test_trials_can_share_a_card(tmp_path):
    resources = {"training": {"workers": 2, "gpus": 1}, "trials": {"gpus": 0.5}}
    plan = load_plan(toy.write_plan(tmp_path, toy.base(), resources=resources))
    assert (plan.resources.each_trial.workers, plan.resources.each_trial.gpus) == (1, 0.5)

"""Ray's own autoscaler, on the node provider that starts nodes as local processes."""

import os
import subprocess

import pytest
import servers
import torch
import toy
import yaml
from endpoint import RAY_TOKEN, eventually
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID
from toy import CZECH, corpus

GREEK = toy.episode("greek", corpus("en", "el"), steps=5)
HEAD = "ray.head.default"  # the provider insists on this name
SPOT = {"CPU": 1, "GPU": 1, "training": 1}  # Ray counts the GPU, but there is none
CONFIG = {
    "cluster_name": "local",
    "max_workers": 1,
    "idle_timeout_minutes": 0.5,  # on a busy machine, a worker takes 15 s to claim its node
    "provider": {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "head_node_id": FAKE_HEAD_NODE_ID,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    **{f"{part}setup_commands": [] for part in ("", "head_", "worker_")},
    **{f"{part}_start_ray_commands": [] for part in ("head", "worker")},
    "initialization_commands": [],
    "file_mounts": {},
    "cluster_synced_files": [],
    "auth": {},
    "head_node_type": HEAD,
    "available_node_types": {
        HEAD: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "spot": {"resources": SPOT, "node_config": {}, "max_workers": 1},
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("autoscaling")
    with servers.Cluster(folder) as cluster:
        provider = CONFIG["provider"] | {"gcs_address": cluster.address}
        (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG | {"provider": provider}))
        head = cluster.start_head(
            *("--autoscaling-config", folder / "config.yaml", "--include-dashboard", "false"),
            RAY_FAKE_CLUSTER=1,
            RAY_enable_autoscaler_v2=1,
            AUTOSCALER_UPDATE_INTERVAL_S=1,
            RAY_CLOUD_INSTANCE_ID=FAKE_HEAD_NODE_ID,
            RAY_OVERRIDE_NODE_ID_FOR_TESTING=FAKE_HEAD_NODE_ID,
        )
        cluster.count = lambda: len(servers.descendants(head.pid, "raylet/raylet"))
        yield cluster


def start(cluster, project, **training):
    plan = toy.write_plan(project, toy.base(), CZECH, GREEK, resources={"training": training})
    return subprocess.Popen(
        toy.command("run", plan, "--store", project / "store"),
        env=os.environ | {"RAY_ADDRESS": cluster.address, "RAY_AUTH_TOKEN": RAY_TOKEN},
        stderr=subprocess.PIPE,
        text=True,
    )


def test_what_the_cluster_can_never_supply_is_refused(cluster, project):
    run = start(cluster, project, workers=2, gpus=0, cpus=1)
    message = run.communicate(timeout=300)[1]
    assert run.returncode == 2 and "resources.training asks for 2 with 1 CPU" in message, message


def test_a_node_comes_for_an_episode_and_goes_after_it(cluster, project):
    counts, run = [cluster.count()], start(cluster, project, pool="training", gpus=0)
    eventually(lambda: counts.append(cluster.count()) or run.poll() is not None, 600)
    assert run.returncode == 0, run.stderr.read()
    assert (counts[0], max(counts), toy.stored(project).production()) == (1, 2, 3)
    assert eventually(lambda: cluster.count() == 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the pretend GPU would be a real one")
def test_a_worker_with_a_gpu_that_is_none_fails_before_it_trains(cluster, project):
    """On a node that stays, which the autoscaler cannot drain while the worker starts."""
    cluster.start_node("fixed", "--num-cpus", 1, "--num-gpus", 1, "--resources", '{"fixed": 1}')
    run = start(cluster, project, pool="fixed")
    message = run.communicate(timeout=300)[1]
    assert run.returncode == 1 and "was given a GPU" in message, message
    assert "nvidia-smi finds no card" in message and "lost a worker" not in message
    assert toy.stored(project).checkpoints.size() == 0

"""cluster.yaml and the RayJob, as far as they can be checked without a cloud."""

import tomllib
from urllib.parse import urlsplit

import botocore.session
import pytest
import yaml
from botocore.validate import ParamValidator
from mlflow.server.security_utils import get_default_allowed_hosts, is_allowed_host_header
from published import base_size
from ray.autoscaler._private.util import prepare_config, validate_config
from servers import ROOT

from orchestrator.episode.memory import EntryMemory
from orchestrator.plan.loader import load_plan
from orchestrator.training.memory import Device

TEXT = (ROOT / "cluster.yaml").read_text()
KINDS = yaml.safe_load(TEXT)["available_node_types"]
RAYJOB = yaml.safe_load((ROOT / "jobs" / "rayjob.yaml").read_text())["spec"]


def test_ray_accepts_cluster_yaml_and_adds_none_of_its_defaults():
    config = prepare_config(yaml.safe_load(TEXT))
    validate_config(config)
    commands = " ".join(c for key in config if key.endswith("_commands") for c in config[key])
    assert "--constraint" in commands and "0.0.0.0" not in commands and "dev0" not in commands


@pytest.mark.parametrize("kind", KINDS)
def test_ec2_would_accept_the_node(kind):
    request = KINDS[kind]["node_config"] | {"MinCount": 1, "MaxCount": 1}
    request["SubnetId"] = request.pop("SubnetIds")[0]  # as Ray does
    ec2 = botocore.session.get_session().get_service_model("ec2")
    shape = ec2.operation_model("RunInstances").input_shape
    assert not ParamValidator().validate(request, shape).generate_report()
    assert request["InstanceType"] in shape.members["InstanceType"].enum
    assert request["SecurityGroupIds"] and request["IamInstanceProfile"]  # else Ray makes its own
    assert ("InstanceMarketOptions" in request) == (kind == "training")
    assert KINDS[kind].get("min_workers", 0) == 0


def test_the_rayjob_has_the_pinned_ray_and_the_same_pools():
    cluster = RAYJOB["rayClusterSpec"]
    assert f"ray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    pools = [
        yaml.safe_load(yaml.safe_load(group["rayStartParams"]["resources"]))
        for group in cluster["workerGroupSpecs"]
    ]
    assert pools == [{kind: 1} for kind in KINDS if kind != "head"]


@pytest.mark.parametrize(("name", "checkpoint"), [("mbart50", "mbart-50"), ("nllb", "nllb-600m")])
def test_the_pods_hold_the_plans_that_need_a_gpu(name, checkpoint):
    plan = load_plan(ROOT / "jobs" / "plans" / f"{name}.yaml")
    training, serving = (
        group["template"]["spec"]["containers"][0]["resources"]["limits"]
        for group in RAYJOB["rayClusterSpec"]["workerGroupSpecs"]
    )
    assert int(training["nvidia.com/gpu"]) == KINDS["training"]["resources"]["GPU"] == 4
    for entry in plan.entries:
        memory = EntryMemory(base_size(checkpoint), plan, entry, 10**6, 32_000, adapts=True)
        for limits, first in ((training, 0), (serving, -1)):
            host = int(limits["memory"].removesuffix("Gi")) * 2**30 // int(limits["nvidia.com/gpu"])
            device = Device(host, 22 * 10**9, has_bfloat16=True)
            assert all(need.fits(device) for need in memory.needs(device)[first:])


def test_the_rayjob_asks_for_a_token_as_the_aws_cluster_does():
    mode = RAYJOB["rayClusterSpec"]["authOptions"]["mode"]
    assert mode == yaml.safe_load(TEXT)["auth_mode"] == "token"


def test_the_rayjob_starts_the_mlflow_that_it_names_under_a_name_that_mlflow_allows():
    settings = yaml.safe_load(RAYJOB["runtimeEnvYAML"])["env_vars"]
    address = urlsplit(settings["MLFLOW_TRACKING_URI"])
    assert is_allowed_host_header(get_default_allowed_hosts(), address.netloc)
    _, mlflow = RAYJOB["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert {f"--host={address.hostname}", f"--port={address.port}"} <= set(mlflow["args"])


def test_gpu_nodes_install_cublas_12_and_a_cpu_install_does_not():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    assert [name.partition(">")[0] for name in extras["gpu"]] == ["nvidia-cublas-cu12"]
    assert "nvidia" not in " ".join(project["dependencies"] + extras["dev"])
    assert "[gpu]" in " ".join(yaml.safe_load(TEXT)["worker_setup_commands"])
    assert "[gpu]" in (ROOT / "jobs" / "Dockerfile").read_text()

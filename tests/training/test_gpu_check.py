"""`make gpu-check` at its small size."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Of the project's dependencies, some that a machine with only torch and transformers lacks.
ABSENT = "ray mlflow boto3 fastapi langcodes platformdirs py3langid sentencex unicode_rbnf wordfreq"


def test_every_stage_passes_without_ray_or_a_download(tmp_path):
    blocker = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))"
    (tmp_path / "sitecustomize.py").write_text(blocker)
    offline = {"PYTHONPATH": str(tmp_path), "HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    path = tmp_path / "result.json"
    command = ["make", "gpu-check", f"CHECK_PYTHON={sys.executable}", f"OPTIONS=--json {path}"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    result = json.loads(path.read_text())
    stages = result["stages"]
    assert (result["device"], result["failed"]) == ("cpu", [])
    assert all(stage["peak_bytes"] > 0 and "skipped" not in stage for stage in stages.values())
    for name in ("bvp/probe", "bvp/training", "delta/training"):
        assert stages[name]["tokens_per_second"] > 0 and stages[name]["share_of_peak"] > 0
    assert stages["causal/training"]["tokens_per_second"] > 0
    assert stages["causal/translation"]["torch_tokens_per_second"] > 0
    killed = stages["bvp/kill_and_resume"]
    assert (killed["resumed_from_step"], killed["largest_difference"]) == (4, 0)
    assert stages["switching"]["delta_to_bvp_seconds"] > 0
    assert stages["engines/ctranslate2"]["same_hypotheses"] > 0.9
    assert (
        stages["race/training"]["train_speedup"] > 0 and stages["race/translation"]["speedup"] > 0
    )

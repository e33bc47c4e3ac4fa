"""The disk and the memory that a large bfloat16 checkpoint takes, beside `doctor`'s estimates.

    python benchmarks/size.py /scratch/folder                # 3 billion weights, with lora
    python benchmarks/size.py /scratch/folder --method delta  # 190 million

The checkpoint is a random Qwen 2. It is imported, learns a language for two steps on a few tokens,
and translates a word, each in a process of its own. The first takes 13 GB of disk. Linux only.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_KEYS = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
_SHAPES = {"lora": (151_936, 2048, 11_008, 36), "delta": (50_000, 1024, 2816, 12)}  # by `_KEYS`
_SETTINGS = {"lora": {"rank": 8}, "delta": {}}
_WORDS = 4  # in a sentence


def make(folder: Path, method: str) -> None:
    """Writes the checkpoint a tensor to a file, so that it is never in memory as a whole."""
    from dataclasses import replace

    import torch
    import transformers
    from checks.causal import CausalProject
    from checks.model import SMALL
    from safetensors.torch import save_file

    sizes: dict[str, Any] = dict(zip(_KEYS, _SHAPES[method], strict=True))
    config = transformers.Qwen2Config(
        **sizes, num_attention_heads=16, num_key_value_heads=2, tie_word_embeddings=True
    )
    project = CausalProject(folder, replace(SMALL, rows=config.vocab_size))
    with torch.device("meta"):
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    network.config.save_pretrained(checkpoint := folder / "checkpoint")
    project.tokenizer().save_pretrained(checkpoint)
    noise, files = (0.02 * torch.randn(10_000_019)).bfloat16(), {}
    for number, (name, weight) in enumerate(network.named_parameters()):
        values = noise.roll(number).repeat(weight.numel() // len(noise) + 1)[: weight.numel()]
        files[name] = f"model-{number}.safetensors"
        values = values.fill_(1) if "norm" in name else values
        save_file({name: values.view(weight.shape)}, checkpoint / files[name], {"format": "pt"})
    index = {"metadata": {}, "weight_map": files}
    (checkpoint / "model.safetensors.index.json").write_text(json.dumps(index))

    for code in ("en", "cs"):
        lines = [" ".join(line.split()[:_WORDS]) + "\n" for line in project.lines(code)]
        (folder / f"valid.{code}").write_text(lines[0], "utf-8")
        (folder / f"train.{code}").write_text("".join(lines[1:]), "utf-8")
    episode = {
        "name": "czech",
        "method": method,
        "vocabulary_size": 300,
        "corpora": [{"languages": ["en", "cs"], "train": "train", "valid": "valid"}],
        "training": {"max_steps": 2, "batch_tokens": 12, "validate_every": 1},
    } | _SETTINGS[method]
    plan = {"model": "large", "base": {"pretrained": "checkpoint"}}
    (folder / "base.yaml").write_text(json.dumps(plan))
    (folder / "plan.yaml").write_text(json.dumps(plan | {"episodes": [episode]}))


def run(folder: Path, plan: str) -> None:
    """As `lingraft run` does, but in this process, and only to the end of the first training."""
    from orchestrator.controller.run import run_plan
    from orchestrator.episode.phases import Phase
    from orchestrator.episode.runner import InProcessRunner
    from orchestrator.plan.loader import load_plan
    from orchestrator.store.models import Store
    from orchestrator.tracking.mirror import mirror

    class UntilTrained(InProcessRunner):
        def train(self, phase: Phase) -> None:
            super().train(phase)
            (folder / "overlay").symlink_to(phase.output.folder())
            sys.exit()

    model = Store.at(folder / "store").model("large")
    run_plan(load_plan(folder / plan), model, UntilTrained())
    mirror(model)


def translate(folder: Path) -> None:
    from orchestrator.engines.translator import Translator
    from orchestrator.overlays.lineage import Lineage
    from orchestrator.store.models import Store

    base = Store.at(folder / "store").model("large").version_folder(1)
    lineage = Lineage.open([base, folder / "overlay"])
    Translator(lineage).translate(["bada"], lineage.direction("en", "cs"), beam=1)


def peaks(call: str) -> tuple[int, int]:
    """The anonymous memory (sampled) and the resident memory (exact) of a call in this module."""
    code = f"from size import *; {call}"
    path = os.pathsep.join([str(Path(__file__).parent.resolve()), *sys.path])
    child = os.posix_spawn(
        sys.executable, [sys.executable, "-c", code], os.environ | {"PYTHONPATH": path}
    )
    anonymous = 0
    while not (ended := os.wait4(child, os.WNOHANG))[0]:
        with suppress(OSError):
            found = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{child}/status").read_text())
            anonymous = max([anonymous, *map(int, found)])
        time.sleep(0.02)
    if ended[1]:
        sys.exit(f"{call} failed")
    return 1024 * anonymous, 1024 * ended[2].ru_maxrss


def disk_bytes(folder: Path) -> int:
    """With the names of one file counted once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--method", choices=_SHAPES, default="lora")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch.resolve()) as name:
        folder, here = Path(name), f"Path({name!r})"
        os.environ["LINGRAFT_CONVERSIONS"] = name
        peaks(f"make({here}, {options.method!r})")
        size = disk_bytes(folder / "checkpoint")
        print(f"the checkpoint: {size / 1e9:.2f} GB; 1.3 times that and 1: {size * 1.3e-9 + 1:.2f}")
        doctor = [sys.executable, "-m", "orchestrator", "doctor", "plan.yaml", "--store", "store"]
        said = subprocess.run(doctor, cwd=folder, stdout=subprocess.PIPE, text=True).stdout
        estimates = dict(re.findall(r"memory +(.+) needs about ([\d.]+) GB", said))
        for title, call in {
            "importing the base": f"run({here}, 'base.yaml')",
            f"{options.method} in czech": f"run({here}, 'plan.yaml')",
            "serving czech": f"translate({here})",
        }.items():
            anonymous, resident = peaks(call)
            figures = f"{anonymous / 1e9:.2f} GB anonymous, {resident / 1e9:.2f} GB resident"
            print(f"{title}: {figures}, {estimates[title]} GB estimated", flush=True)
        store = disk_bytes(folder / "store")
        print(f"the store with MLflow: {store / 1e9:.2f} GB, {store / size:.2f} of the checkpoint")


if __name__ == "__main__":
    main()

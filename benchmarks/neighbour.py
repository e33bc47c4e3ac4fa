"""The speed of `lingraft run` beside one other busy process, as a share of its speed alone.

    python benchmarks/neighbour.py /path/to/multi30k

It trains a tiny base through Ray, twice. Run it on an otherwise idle machine. OpenMP's and Ray's
own variables, such as GOMP_SPINCOUNT and RAY_worker_niceness, override Lingraft's.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.store.models import Store

_STEPS = 40  # of which the second half is timed, after the warm-up


def timed_run(data: Path) -> tuple[float, float]:
    """Training's target tokens a second, and the seconds of the whole command."""
    corpus = {"languages": ["en", "de"], "directions": ["en-de"], "train": str(data / "val")}
    base = {
        "corpora": [corpus | {"held_out": 20}],
        "training": {"max_steps": _STEPS, "validate_every": _STEPS // 2},
    }
    with tempfile.TemporaryDirectory() as scratch:
        plan, store = Path(scratch, "plan.yaml"), Path(scratch, "store")
        plan.write_text(json.dumps({"model": "tiny", "base": base, "gate": {"enforce": False}}))
        command = [sys.executable, "-m", "orchestrator", "run", str(plan), "--store", str(store)]
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
        curve = Store.at(store).model("tiny").version(1).curves["train"]
    return curve[-1].tokens_per_second, seconds


def main(data: Path) -> None:
    alone, alone_seconds = timed_run(data)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            beside, beside_seconds = timed_run(data)
        finally:
            neighbour.kill()
    print(
        f"training: {alone:.0f} tokens a second alone, {beside:.0f} beside it: {beside / alone:.2f}"
    )
    times = f"{alone_seconds:.0f} s alone, {beside_seconds:.0f} s beside it"
    print(f"the whole command: {times}: {alone_seconds / beside_seconds:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

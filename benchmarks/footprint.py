"""Run a command and report its wall time and the peak memory of all its processes together.

    python benchmarks/footprint.py lingraft run jobs/plans/multi30k.yaml

Memory is the sum of proportional set sizes, sampled every ten seconds, so pages that Ray's
processes share are counted once. Linux only.
"""

import contextlib
import subprocess
import sys
import time

import psutil


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def main(command: list[str]) -> int:
    start, peak = time.monotonic(), 0
    with subprocess.Popen(command) as child:
        while child.poll() is None:
            peak = max(peak, resident_bytes(psutil.Process(child.pid)))
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=10)
    print(f"{(time.monotonic() - start) / 60:.1f} minutes, peak {peak / 1e9:.2f} GB")
    return child.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

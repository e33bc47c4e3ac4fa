"""COMET, a learned metric, through its own command.

Its package needs older versions of transformers, numpy and protobuf than Lingraft does, so it
lives in an environment of its own and cannot be imported.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from orchestrator.errors import InputError, LingraftError
from orchestrator.evaluation.metric import Metric, Numbers
from orchestrator.formats.lines import normalize

_SETTING = "LINGRAFT_COMET"  # the command, with any options of its own, such as --model


class Comet(Metric):
    """The mean of the sentences' scores, times 100."""

    title = "COMET"

    @classmethod
    def require_installed(cls) -> None:
        if not shutil.which(program := _command()[0]):
            raise InputError(
                f"COMET needs the command {program}, which was not found; install unbabel-comet in "
                f"an environment of its own, and set {_SETTING}=THAT/bin/comet-score"
            )

    @property
    def signature(self) -> str:
        return shlex.join(["comet-score", *_command()[1:]])

    def rows(self, outputs: Sequence[str]) -> Numbers:
        texts = {"sources": self.sources, "translations": outputs, "references": self.references}
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "scores.json")
            command = [*_command(), "--quiet", "--only_system", "--to_json", str(result)]
            for option, lines in texts.items():
                file = Path(scratch, option)
                file.write_text("".join(f"{normalize(line)}\n" for line in lines), "utf-8")
                command += [f"--{option}", str(file)]
            ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if ended.returncode or not result.exists():
                reason = ended.stderr.strip().rpartition("\n")[2]
                raise LingraftError(f"{command[0]} failed with code {ended.returncode}: {reason}")
            [sentences] = json.loads(result.read_bytes()).values()
        return np.array([[sentence["COMET"], 1] for sentence in sentences])

    def score_of(self, sums: Numbers) -> float:
        total, count = sums
        return float(100 * total / count)


def _command() -> list[str]:
    return shlex.split(os.environ.get(_SETTING, "")) or ["comet-score"]

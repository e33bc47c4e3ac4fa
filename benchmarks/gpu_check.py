"""Whether Lingraft works on this machine's GPU, and how fast: `make gpu-check`.

It needs no Ray and downloads nothing. Without a GPU the same code runs on a small model.
docs/gpu.md describes the stages and the file that it writes.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
import transformers
from checks import translation
from checks.causal import CausalProject, check_causal
from checks.episodes import check_episode
from checks.model import NLLB_600M, QWEN_600M, SMALL, Project, Size
from checks.report import Report
from races.meter import peak_operations, training_round

from orchestrator.engines.conversions import FOLDER_VARIABLE
from orchestrator.families.network import build_network
from orchestrator.methods.bvp import Bvp
from orchestrator.methods.delta import Delta

_METHODS = (Bvp(), Delta())
_PEER_BYTES_A_TOKEN = 2 * 10**7  # it holds several fp32 copies of the logits of a padded batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--batch-tokens", type=int, help="by default 8192 on a GPU")
    options, size = parser.parse_args(), _size()
    size = replace(size, batch_tokens=options.batch_tokens or size.batch_tokens)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    peak = peak_operations(8 * size.dimensions.width)
    report = Report(
        options.json,
        model=size.dimensions.model_dump() | {"rows": size.rows},
        batch_tokens=size.batch_tokens,
        peak_operations_per_second=peak,
    )
    with tempfile.TemporaryDirectory(prefix="lingraft-gpu-check-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        _run(Project(Path(folder), size), report, peak)
    with tempfile.TemporaryDirectory(prefix="lingraft-gpu-check-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        causal = QWEN_600M if torch.cuda.is_available() else SMALL
        check_causal(
            CausalProject(Path(folder), replace(causal, batch_tokens=size.batch_tokens)), report
        )
    if report.failed:
        sys.exit(f"failed: {', '.join(report.failed)}; see {options.json}")
    print(f"no stage failed; see {options.json}")


def _size() -> Size:
    if not torch.cuda.is_available():
        print("torch finds no GPU, so a small model runs on the CPU", file=sys.stderr)
        return SMALL
    return NLLB_600M


def _race_tokens(size: Size) -> int:
    """The batch of both sides of the training race: as much of the usual one as the peer fits."""
    if not torch.cuda.is_available():
        return size.batch_tokens
    return min(size.batch_tokens, torch.cuda.mem_get_info()[1] // _PEER_BYTES_A_TOKEN // 256 * 256)


def _run(project: Project, report: Report, peak: float) -> None:
    checkpoint = project.folder / "checkpoint"
    with report.stage("base"):
        project.make_base()
        base = project.lineage()
        network = build_network(base.architecture, base.weights(), torch.device("cpu"))
        network.save_pretrained(checkpoint)
    with report.stage("vocabulary") as figures:
        project.make_vocabulary()
        inputs = project.inputs
        figures["new_rows"] = inputs.data.vocabulary.size - inputs.old_rows
    if report.failed:
        return
    for method in _METHODS:
        check_episode(project, method, report, peak)
    with report.stage("switching") as figures:
        views = translation.views_of(project, [method.name for method in _METHODS])
        translation.check_switching(views, figures)
    with report.stage("engines/transformers") as figures:
        translation.check_logits(project, views["delta"], figures)
    with report.stage("engines/ctranslate2") as figures:
        translation.check_engines(project, views["bvp"], figures)
    with report.stage("race/training") as figures:
        figures["batch_tokens"] = tokens = _race_tokens(project.size)
        settings = project.settings.override({"batch_tokens": tokens})
        figures |= training_round(checkpoint, inputs, settings, project.folder, peak)
    with report.stage("race/translation") as figures:
        translation.race_translation(project, checkpoint, figures)


if __name__ == "__main__":
    main()

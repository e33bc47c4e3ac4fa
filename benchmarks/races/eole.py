"""Real target tokens a second while every weight of a `tiny` model learns, here and in Eole."""

import json
import re
import subprocess
from pathlib import Path
from statistics import fmean

import torch

from orchestrator.families.network import best_device
from orchestrator.families.products import compute_dtype
from orchestrator.methods.finetune import Finetune
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.plan.settings import Dimensions, Training
from races.meter import our_run
from races.workload import BASE_NAME, Rounds, Section, Workload, tiny_base

_SETTINGS = Training(max_steps=600 if torch.cuda.is_available() else 60)


def rounds(workload: Workload) -> Rounds:
    base = tiny_base(workload)
    inputs = workload.inputs(
        workload.make(BASE_NAME, base), base, workload.corpus("de", "train", "valid")
    )
    (folder := workload.folder / "eole").mkdir(exist_ok=True)
    _write_text(inputs, folder)
    (folder / "config.yaml").write_text(json.dumps(_config()))
    while True:
        peer = _peer(folder)
        ours, _ = our_run(inputs, Finetune().setup(inputs, {}), _SETTINGS)
        yield {
            "eole_speedup": ours / peer,
            "eole_tokens_per_second": peer,
            "our_tokens_per_second": ours,
        }


def _peer(folder: Path) -> float:
    """The mean of its own reports, but for the first, which includes reading the text."""
    train = ["eole", "train", "--config", "config.yaml"]
    log = subprocess.run(train, cwd=folder, stderr=subprocess.PIPE, text=True, check=True).stderr
    return fmean(map(float, re.findall(r"/ *(\d+) tok/s", log)[1:]))


def _write_text(inputs: EpisodeInputs, folder: Path) -> None:
    """Lingraft's token ids, as words."""
    for side in ("sources", "targets"):
        texts = [getattr(bitext, side) for bitext in inputs.data.train]
        lines = (" ".join(map(str, text[row])) for text in texts for row in range(len(text)))
        (folder / side).write_text("\n".join(lines))
    (folder / "pieces").write_text("\n".join(map(str, range(inputs.data.vocabulary.size))))


def _config() -> Section:
    size = Dimensions()
    return {
        "data": {"corpus": {"path_src": "sources", "path_tgt": "targets"}},
        "src_vocab": "pieces",
        "share_vocab": True,
        "report_every": _SETTINGS.max_steps // 4,
        "model": {
            "architecture": "transformer",
            "encoder": {"layers": size.encoder_layers},
            "decoder": {"layers": size.decoder_layers},
            "hidden_size": size.width,
            "transformer_ff": size.feed_forward,
            "heads": size.heads,
            "embeddings": {"word_vec_size": size.width},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
        },
        "training": {
            "train_steps": _SETTINGS.max_steps,
            "batch_type": "tokens",
            "batch_size": _SETTINGS.batch_tokens,
            "normalization": "tokens",
            "bucket_size": 2**16,
            "num_workers": 0,
            "optim": "adam",
            "learning_rate": _SETTINGS.learning_rate / 10,  # it has no warm-up here
            "label_smoothing": _SETTINGS.label_smoothing,
            "dropout": [_SETTINGS.dropout],
            "attention_dropout": [_SETTINGS.dropout],
            "compute_dtype": "bf16" if compute_dtype(best_device()) == torch.bfloat16 else "fp32",
            "self_attn_backend": "pytorch",
            "gpu_ranks": [0] * torch.cuda.is_available(),
            "save_checkpoint_steps": 0,
        },
    }

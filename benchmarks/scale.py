"""Peak memory of a short BVP episode on a random model of mBART-50's size, without Ray.

    python benchmarks/scale.py /path/to/multi30k

The peak is the process's resident size, mapped files included. It needs 10 GB of disk.
"""

import itertools
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path

import sentencepiece
import transformers
from races.workload import Workload
from transformers.convert_slow_tokenizer import import_protobuf

from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.patch import load_masks
from orchestrator.progress import Progress

_PIECES = 250_000
_PHASE = {"max_steps": 2, "validate_every": 1, "batch_tokens": 512}
_VALID_LINES = 4


def write_checkpoint(folder: Path, data: Path) -> None:
    """`MBartConfig` defaults to the published dimensions."""
    folder.mkdir()
    prefix = folder / "sentencepiece.bpe"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=itertools.chain(*(_lines(data, "val", code) for code in ("en", "de"))),
        model_prefix=prefix,
        vocab_size=2000,
        minloglevel=2,
    )
    file = folder / "sentencepiece.bpe.model"
    pieces = import_protobuf().ModelProto.FromString(file.read_bytes())
    for number in range(_PIECES - len(pieces.pieces)):
        pieces.pieces.add(piece=f"▁filler{number}", score=-20)
    file.write_bytes(pieces.SerializeToString())
    tokenizer = transformers.MBart50Tokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    config = transformers.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=2)
    transformers.MBartForConditionalGeneration(config).save_pretrained(folder)


def _lines(data: Path, split: str, code: str) -> list[str]:
    return [side for side, _ in Workload(data, data).pairs(split, code, "fr")]


def main(data: Path, folder: Path) -> None:
    maker = multiprocessing.get_context("spawn").Process(
        target=write_checkpoint, args=(folder / "mbart", data)
    )
    maker.start()
    maker.join()
    for code, name in {"en": "en", "de": "de", "cs": "sk"}.items():  # mBART-50 has Czech already
        lines = _lines(data, "val", code)
        for split, text in {"val": lines[:_VALID_LINES], "train": lines[_VALID_LINES:]}.items():
            (folder / f"{split}.{name}").write_text("\n".join(text), encoding="utf-8")
    workload = Workload(folder, folder)
    old = workload.corpus("de", "valid", directions=["en-de"])
    episode = {"name": "new", "b": 25, "probe": _PHASE, "training": _PHASE}
    episode["corpora"] = [workload.corpus("sk", "train", "valid", directions=["en-sk"])]
    base = {"pretrained": str(folder / "mbart"), "corpora": [old]}
    model = workload.make("large", base, episode, watch=_report)
    everything = sum(
        weight.numel() for weight in Lineage.open(model.overlay_folders(1)).weights().values()
    )
    masked = sum(int(mask.sum()) for mask in load_masks(model.version_folder(2)).values())
    print(f"the masked phase has state for {masked:,} of {everything:,} weights, and the new rows")


def _report(progress: Progress) -> None:
    if progress.finished:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"{progress.task}: {peak / 1e9:.1f} GB at most so far", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))

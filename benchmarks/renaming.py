"""Post-edits that rename one German term in Multi30k, and what they do to unseen sentences.

python benchmarks/renaming.py write MULTI30K edits.tsv
python benchmarks/renaming.py measure MULTI30K BEFORE AFTER [SPLIT]
"""

import re
import sys
from pathlib import Path

from sacrebleu import corpus_bleu

import orchestrator
from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.sources import Location
from orchestrator.languages import Pair

OLD, NEW = re.compile(r"\bMädchen\b"), "Mädel"
EDITS = 200


def read(folder: str, split: str) -> list[Pair]:
    languages = ("en", "de")
    [part] = Location(split, languages, Path(folder)).selection().parts
    return list(part.pairs(Wanted(languages)))


def write(folder: str, path: str) -> None:
    pairs = [pair for pair in dict.fromkeys(read(folder, "train")) if OLD.search(pair[1])]
    chosen = pairs[:: len(pairs) // EDITS][:EDITS]
    Path(path).write_text("".join(f"{en}\t{OLD.sub(NEW, de)}\n" for en, de in chosen), "utf-8")


def measure(folder: str, before: str, after: str, split: str = "test_2016_flickr") -> None:
    sources, references = zip(*read(folder, split), strict=True)
    outputs = {
        model: orchestrator.load(model).translate(list(sources), source="en", target="de")
        for model in (before, after)
    }
    with_term = [n for n, line in enumerate(outputs[before]) if OLD.search(line)]
    others = [n for n, line in enumerate(references) if not (n in with_term or OLD.search(line))]
    for model, lines in outputs.items():
        renamed = sum(NEW in lines[n] and not OLD.search(lines[n]) for n in with_term)
        bleu = corpus_bleu([lines[n] for n in others], [[references[n] for n in others]]).score
        print(
            f"{model}: renamed in {renamed} of {len(with_term)} sentences; {bleu:.2f} BLEU on the "
            f"{len(others)} others, of which {sum(NEW in lines[n] for n in others)} have {NEW}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(*sys.argv[2:])
    else:
        measure(*sys.argv[2:])

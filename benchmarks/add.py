"""The README's command, timed against its own estimate, and scored on news; see docs/add.md.

python benchmarks/add.py FOLDER LANGUAGE NEWS [--minutes 10] [--lines 250]

FOLDER is a new one, for the plan and the store. NEWS is parallel text in any corpus format.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import django
from sacrebleu import corpus_bleu, corpus_chrf

from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.memory.reading import ReviewedText
from orchestrator.store.models import Store

# A model that learns Romanian's comma below would gain on references for that alone.
_ONE_SPELLING = str.maketrans("şţŞŢ", "șțȘȚ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("language")
    parser.add_argument("news")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--lines", type=int, default=250, help="an even sample of the news")
    options = parser.parse_args()
    units = ReviewedText.at([options.news], ("en", options.language)).units
    news = [unit.pair for unit in units[:: max(1, len(units) // options.lines)][: options.lines]]

    options.folder.mkdir(parents=True)
    command = [sys.executable, "-m", "orchestrator", "add", "shop", "--base", "google-t5/t5-small"]
    command += ["--from", "en", "--to", options.language, "--minutes", str(options.minutes)]
    began = time.monotonic()
    subprocess.run([*command, "--store", "store", *django.__path__], cwd=options.folder, check=True)
    minutes = (time.monotonic() - began) / 60
    print(f"\nIt took {minutes:.2f} minutes, {minutes / options.minutes:.0%} of those asked for.")

    model = Store.at(options.folder / "store").model("shop")
    references = [[target.translate(_ONE_SPELLING) for _, target in news]]
    for number in model.numbers():
        translator = Translator.served(model, number, EnginePool())
        direction = translator.lineage.direction("en", options.language)
        lines = translator.translate([source for source, _ in news], direction)
        outputs = [line.translate(_ONE_SPELLING) for line in lines]
        bleu, chrf = (metric(outputs, references).score for metric in (corpus_bleu, corpus_chrf))
        print(
            f"{model.label(number)} on {len(news)} lines of news: {bleu:.2f} BLEU, {chrf:.2f} chrF"
        )


if __name__ == "__main__":
    main()

"""The gate's estimate of a loss on general text, beside the loss that references show.

It takes a version that was trained with `anchor: false` on a pretrained base. Smaller scales of
its overlay do less harm, and changes of style to the base's own translations do none.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from orchestrator.corpora.general import packaged_sentences
from orchestrator.corpora.heldout import GENERAL
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.evaluation.general import GATE_LINES
from orchestrator.evaluation.generalist import Generalist
from orchestrator.evaluation.metrics import Chrf
from orchestrator.evaluation.outputs import cached_leg
from orchestrator.evaluation.regret import estimated_loss
from orchestrator.overlays.lineage import Lineage, save_overlay
from orchestrator.overlays.patch import Patch
from orchestrator.store.models import Store
from orchestrator.text.layer import Text, TextTranslation

System = Callable[[Sequence[str]], list[TextTranslation]]

# For each target language, what a house style might ask for.
STYLES = {
    "de": {
        "Swiss spelling": {"ß": "ss"},
        "other quotes and dashes": {"„": "»", "“": "«", '"': "»", " - ": " – "},
        "synonyms": {"Auto": "Wagen", "jedoch": "allerdings", "oft": "häufig", "schon": "bereits"},
    },
    "ro": {"commas under s and t": {"ş": "ș", "ţ": "ț", "Ş": "Ș", "Ţ": "Ț"}},
}


def translated(
    generalist: Generalist, lineage: Lineage, sources: Sequence[str], beam: int = BEAM
) -> list[TextTranslation]:
    view, texts = lineage.view(generalist.direction), list(map(Text, sources))
    return cached_leg(generalist.stages, Translator(lineage), "float32", view, texts, beam)


def restyled(base: System, style: dict[str, str], sources: Sequence[str]) -> list[TextTranslation]:
    pattern = "|".join(rf"\b{old}\b" if old[1:].isalpha() else old for old in style)
    restyle = partial(re.sub, pattern, lambda old: style[old[0]])
    return [each._replace(candidates=[restyle(each.candidates[0])]) for each in base(sources)]


def systems(
    generalist: Generalist, overlay: Path, scales: Sequence[float]
) -> Iterator[tuple[str, System]]:
    start = generalist.translator.lineage
    trained, base = start.plus(overlay).overlays[-1], partial(translated, generalist, start)
    for scale in scales:
        with tempfile.TemporaryDirectory() as folder:
            patch = Patch.load(overlay).scaled(scale, start.weights())
            save_overlay(Path(folder), trained.header, patch, trained.vocabulary, on=start)
            yield f"scale {scale:g}", partial(translated, generalist, start.plus(Path(folder)))
    for name, style in STYLES.get(generalist.direction.target, {}).items():
        yield name, partial(restyled, base, style)
    yield "greedy search", partial(base, beam=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("model")
    parser.add_argument("prefixes", nargs="+", help="of parallel text, before .en and so on")
    parser.add_argument("--version", type=int, default=2)
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 0.6, 0.3])
    parser.add_argument("--lines", type=int, default=200, help="spread evenly over each text")
    options = parser.parse_args()

    model = Store.at(options.store).model(options.model)
    [direction], start = (
        model.version(options.version).trained,
        Lineage.open(model.overlay_folders(1)),
    )
    generalist = Generalist(Translator(start), direction, model.stages)
    texts: dict[str, Sequence[list[str]]] = {
        "the gate's": [packaged_sentences(GENERAL)[:GATE_LINES]]
    }
    for prefix in options.prefixes:
        sides = (Path(f"{prefix}.{code}").read_text("utf-8").splitlines() for code in direction)
        texts[prefix] = [side[:: len(side) // options.lines][: options.lines] for side in sides]
    sounds = {name: list(generalist.translate(iter(sides[0]))) for name, sides in texts.items()}

    print("chrF lost: estimated / by references", *texts, sep="\t")
    for title, system in systems(generalist, model.version_folder(options.version), options.scales):
        cells = []
        for name, (sources, *references) in texts.items():
            pairs = [pair for sound in sounds[name] for pair in sound.pairs]
            made = system([source for source, _ in pairs])
            outputs = [each.candidates[0] for each in made]
            cells.append(f"{estimated_loss(generalist, sounds[name], made, 1).loss:.2f}")
            for side in references:
                reference_of = dict(zip(sources, side, strict=True))
                chrf = Chrf([reference_of[source] for source, _ in pairs], direction.target)
                before, after = map(chrf.measure, ([old for _, old in pairs], outputs))
                cells[-1] += f" / {before.score() - after.score():.2f}"
        print(title, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()

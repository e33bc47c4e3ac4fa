"""How a glossary's terms come out.

python benchmarks/terms.py inflection MODEL MULTI30K [SPLIT]
python benchmarks/terms.py unchanged MODEL TARGET GLOSSARY SOURCES

`inflection` gives each English sentence a glossary of its own: words of its Czech reference, in
their dictionary form. `unchanged` translates the lines that have a term of a glossary, with it and
without, and lists those that it changes.
"""

import itertools
import random
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import simplemma
from sacrebleu import corpus_bleu, corpus_chrf

from orchestrator.corpora.glossary import read_glossary
from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.sources import Location
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.languages import Direction, Pair
from orchestrator.store.models import Store
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules

EN_CS = Direction("en", "cs")
MIN_DICE = 0.3
COMMON_WORDS = 100  # the most frequent Czech lemmas, which no one would put in a glossary
TERMS = 2  # at most, in a sentence


class Term(NamedTuple):
    source: str  # both in their dictionary form
    target: str
    form: str  # as the reference has it


def translate(
    model: str, direction: Direction, lines: Sequence[str], rules: Sequence[TextRules]
) -> list[TextTranslation]:
    name, _, number = model.partition("@")
    stored = Store.at(None).model(name)
    translator = Translator.of(
        stored, stored.resolve(int(number) if number else None), EnginePool()
    )
    texts = [Text(line, rules=own) for line, own in zip(lines, rules, strict=True)]
    return translator.translate_texts(texts, direction)


def read(folder: str, split: str) -> list[Pair]:
    [part] = Location(split, EN_CS, Path(folder)).selection().parts
    return list(part.pairs(Wanted(EN_CS)))


def forms(line: str, language: str) -> dict[str, str]:
    """A line's words in lower case, by their lemma."""
    words = re.findall(r"(?<![\w-])[^\W\d]+(?![\w-])", line.lower())
    return {simplemma.lemmatize(word, language).lower(): word for word in words}


def glossaries(train: Sequence[Pair], test: Sequence[Pair]) -> list[list[Term]]:
    """Words of a test pair that are each other's best match by Dice's coefficient."""
    sides = [(forms(en, "en"), forms(cs, "cs")) for en, cs in [*test, *train]]
    english, czech = (Counter(word for pair in sides for word in pair[n]) for n in (0, 1))
    together = Counter(both for pair in sides for both in itertools.product(*pair))
    common = {word for word, _ in czech.most_common(COMMON_WORDS)}

    def dice(both: Pair) -> float:
        return 2 * together[both] / (english[both[0]] + czech[both[1]])

    chance, found = random.Random(0), []
    for source, target in sides[: len(test)]:
        best = [max(((en, cs) for cs in target), key=dice) for en in source]
        terms = [
            Term(en, cs, target[cs])
            for en, cs in best
            if (en, cs) == max(((other, cs) for other in source), key=dice)
            if dice((en, cs)) >= MIN_DICE and together[en, cs] > 1 and cs not in common
            if min(len(en), len(cs)) > 2 and simplemma.is_known(cs, "cs")
        ]
        found.append(chance.sample(terms, min(len(terms), TERMS)))
    return found


def inflection(model: str, folder: str, split: str = "test_2016_flickr") -> None:
    test = read(folder, split)
    terms = glossaries(read(folder, "train"), test)
    sources, references = zip(
        *(pair for pair, own in zip(test, terms, strict=True) if own), strict=True
    )
    terms = list(filter(None, terms))
    rules = [TextRules(tuple((term.source, term.target) for term in own)) for own in terms]
    alone = translate(model, EN_CS, sources, [TextRules()] * len(sources))
    guided = translate(model, EN_CS, sources, rules)

    cases = [(number, term) for number, own in enumerate(terms) for term in own]
    missed = [(n, t) for n, t in cases if t.target not in forms(alone[n].candidates[0], "cs")]
    print(f"{len(cases)} terms in {len(sources)} sentences; the model alone misses {len(missed)}")
    for name, results in (("no glossary", alone), ("glossary", guided)):
        outputs = [result.candidates[0] for result in results]
        bleu, chrf = (f(outputs, [references]).score for f in (corpus_bleu, corpus_chrf))
        print(f"{name}: {bleu:.1f} BLEU, {chrf:.1f} chrF")
        for title, chosen in (("all", cases), ("missed", missed)):
            counts = Counter[str]()
            for number, term in chosen:
                words = re.findall(r"\w+", outputs[number].lower())
                is_used = term.target in [*words, *forms(outputs[number], "cs")]
                warnings = results[number].warnings
                kinds = {w.kind for w in warnings if term.source in forms(w.span, "en")}
                counts["used"] += is_used
                counts["in the reference's form"] += term.form in words
                counts["forced"] += "forced" in kinds
                counts["missing without a warning"] += not (is_used or "term" in kinds)
            shares = (f"{count / len(chosen):.1%} {key}" for key, count in counts.items())
            print(f"  {title}: {', '.join(shares)}")


def unchanged(model: str, target: str, glossary: str, sources: str) -> None:
    direction = Direction("en", target)
    rules = TextRules(read_glossary(Path(glossary), direction))
    lines = [
        line for line in Path(sources).read_text("utf-8").splitlines() if rules.matches(line, "en")
    ]
    alone, guided = (
        translate(model, direction, lines, [own] * len(lines)) for own in (TextRules(), rules)
    )
    changed = 0
    for line, before, after in zip(lines, alone, guided, strict=True):
        if before.candidates[0] != after.candidates[0]:
            changed += 1
            terms = [
                f"{line[m.start : m.end]} = {m.translations[0]}" for m in rules.matches(line, "en")
            ]
            print("; ".join(terms), before.candidates[0], after.candidates[0], "", sep="\n")
    forced = sum(any(w.kind == "forced" for w in result.warnings) for result in guided)
    print(f"{len(lines)} lines have a term; {changed} change, and {forced} have a forced term")


if __name__ == "__main__":
    if sys.argv[1] == "inflection":
        inflection(*sys.argv[2:])
    else:
        unchanged(*sys.argv[2:])

"""What a version was made from, and whether an entry of a plan would make the same again."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from orchestrator.corpora.corpus import locations
from orchestrator.corpora.general import general_location
from orchestrator.corpora.glossary import read_glossary
from orchestrator.corpora.heldout import GENERAL
from orchestrator.corpora.monolingual import text_location
from orchestrator.corpora.sources import Location, Split, identify, still_are
from orchestrator.languages import Pair
from orchestrator.plan.corpora import SPLITS, CorpusSpec
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.store.files import fingerprint
from orchestrator.store.records import Source, Terminology, Version

GLOSSARY = "glossary"
MONOLINGUAL = "monolingual"
_ALWAYS_HASHED = "strength"  # released recipes hold it wherever it is stated, even at its default
_CHECKPOINT = "pretrained"  # its key among a version's sources
_TEST = ".test"  # ends the key of a corpus's test text
_KEYS_OF_A_TEST = {"languages", "test", "directions", "columns", "strip_accelerators"}

T = TypeVar("T")


def is_made_by(version: Version, plan: Plan, entry: Base | Episode) -> bool:
    """Whether a version was made from this entry as it now stands, whatever its test text."""
    if entry.stored:
        return entry.stored == stored_key(version, entry)
    return has_same_settings(version, plan, entry) and has_same_text(version, plan, entry)


def stored_key(version: Version, entry: Base | Episode) -> str:
    """The value of an entry's `stored` key. It no longer matches once the entry is edited."""
    stated = entry.model_dump(exclude_defaults=True, exclude={"stored"})
    texts = {key: [file.sha256 for file in files] for key, files in version.sources.items()}
    return fingerprint(version.recipe, texts, stated)


def has_same_settings(version: Version, plan: Plan, entry: Base | Episode) -> bool:
    if version.training_recipe:
        return version.training_recipe == training_recipe_of(plan, entry)
    return version.recipe == recipe_of(plan, _with_tests_of(version, entry))


def has_same_text(version: Version, plan: Plan, entry: Base | Episode) -> bool:
    """For a version that has the entry's settings. A checkpoint's folder counts as text."""
    texts = zip(
        _apart_from_tests(_locations(plan, entry)), _apart_from_tests(version.sources), strict=True
    )
    return all(at.still_is(sources) for at, sources in texts) and still_are(
        _checkpoint_files(plan, entry), version.sources.get(_CHECKPOINT, [])
    )


def has_same_tests(
    recipe: str, sources: Mapping[str, list[Source]], plan: Plan, entry: Base | Episode
) -> bool:
    """Whether the entry's test text is still the one that had this recipe and these sources."""
    tests = _test_locations(plan, entry).items()
    return recipe == recipe_of(plan, entry) and all(at.still_is(sources[key]) for key, at in tests)


def sources_of_tests(plan: Plan, entry: Base | Episode) -> dict[str, list[Source]]:
    return {key: location.identify() for key, location in _test_locations(plan, entry).items()}


def training_recipe_of(plan: Plan, entry: Base | Episode) -> str:
    """The recipe that the entry would have without its test text."""
    corpora = [c.model_copy(update={"test": None}) for c in entry.corpora if not _is_a_test(c)]
    return recipe_of(plan, entry.model_copy(update={"corpora": corpora}))


def _with_tests_of(version: Version, entry: Base | Episode) -> Base | Episode:
    """The entry with test text in the places where the version had some.

    Versions without a `training_recipe` can be recognised only in this way. Their recipes also
    hold the corpora that are nothing but a test, which are looked for by path, and then in order.
    """
    others = [corpus for corpus in entry.corpora if not _is_a_test(corpus)]
    tests = [corpus for corpus in entry.corpora if _is_a_test(corpus)]
    keys = [key.partition(".")[0] for key in version.sources if key != _CHECKPOINT]
    corpora = []
    for index in dict.fromkeys(keys):
        paths = [source.location for source in version.sources.get(index + _TEST, [])]
        if paths and keys.count(index) == 1:
            tests.sort(key=lambda corpus: set(corpus.paths("test")) != set(paths))
            corpora += tests[:1]
            del tests[:1]
        elif others:
            corpora.append(others.pop(0).model_copy(update={"test": paths or None}))
    return entry.model_copy(update={"corpora": corpora + others})


def _is_a_test(corpus: CorpusSpec) -> bool:
    return corpus.model_dump(exclude_defaults=True).keys() <= _KEYS_OF_A_TEST


def _apart_from_tests(by_key: Mapping[str, T]) -> list[T]:
    """The values for all but test text, in order. Their keys shift when a test is put in."""
    return [
        value for key, value in by_key.items() if key != _CHECKPOINT and not key.endswith(_TEST)
    ]


def _test_locations(plan: Plan, entry: Base | Episode) -> dict[str, Location | Split]:
    return {key: at for key, at in _locations(plan, entry).items() if key.endswith(_TEST)}


def sources_of(plan: Plan, entry: Base | Episode) -> dict[str, list[Source]]:
    sources = {key: location.identify() for key, location in _locations(plan, entry).items()}
    if files := _checkpoint_files(plan, entry):
        sources[_CHECKPOINT] = [identify(file, file.name) for file in files]
    return sources


def terminology_of(plan: Plan, entry: Base | Episode) -> Terminology:
    """An entry's glossaries and patterns. A corpus's glossary serves each of its directions."""
    glossary: dict[str, list[Pair]] = {}
    for spec in entry.corpora:
        if location := _glossary(plan, spec):
            terms = read_glossary(location.files()[0], spec.languages)
            for direction in spec.used_directions:
                turned = terms if direction == spec.pair else [(b, a) for a, b in terms]
                glossary.setdefault(str(direction), []).extend(turned)
    return Terminology(glossary=glossary, protect=entry.protect)


def _glossary(plan: Plan, spec: CorpusSpec) -> Location | None:
    return Location(spec.glossary, spec.languages, plan.folder) if spec.glossary else None


def _checkpoint_files(plan: Plan, entry: Base | Episode) -> list[Path]:
    folder = entry.local_checkpoint(plan.folder) if isinstance(entry, Base) else None
    endings = (".json", ".safetensors", ".bin", ".model", ".spm", ".jinja")
    return sorted(path for path in folder.glob("*") if path.suffix in endings) if folder else []


def _locations(plan: Plan, entry: Base | Episode) -> dict[str, Location | Split]:
    texts = entry.monolingual if isinstance(entry, Episode) else {}
    return {
        f"{index}.{split}": location
        for index, spec in enumerate(entry.corpora)
        for split, location in (
            locations(spec, plan.folder)
            | {GLOSSARY: _glossary(plan, spec)}
            | {GENERAL: general_location(spec, plan.folder) if spec.general else None}
        ).items()
        if location
    } | {
        f"{code}.{MONOLINGUAL}": text_location(texts[code], code, plan.folder)
        for code in sorted(texts)
    }


def recipe_of(plan: Plan, entry: Base | Episode) -> str:
    """A hash of what the plan says about an entry, apart from where its files lie.

    Defaults are left out, so that a release that adds a key or changes a default does not make
    a finished plan look new.
    """
    apart = {"corpora", "training", "probe", "stored"}
    stated = entry.model_dump(exclude_defaults=True, exclude=apart)
    stated["corpora"] = [
        [
            spec.pair,
            spec.used_directions,
            spec.columns,
            [s for s in (*SPLITS, GLOSSARY, GENERAL) if getattr(spec, s)],
        ]
        for spec in entry.corpora
    ]
    if any(selections := [spec.selection for spec in entry.corpora]):
        stated["selections"] = selections
    stated["training"] = entry.training.given()
    if (precision := plan.precision_at(entry.name)) != "float32":
        stated["max_int8_loss"] = plan.gate.max_int8_loss
    if precision in ("float16", "bfloat16"):  # released recipes imply int8 by the key above
        stated["precision"] = precision
    if isinstance(entry, Episode):
        for key, value in entry.method_settings.items():
            if value == entry.method_class.model_fields[key].default and key != _ALWAYS_HASHED:
                del stated[key]
        stated["probe"] = entry.probe.given()
        if entry.monolingual:
            stated[MONOLINGUAL] = list(entry.monolingual)
            stated["back_translation"] = entry.back_translation.given()
        if entry.effective_retention != "exact" and len(entry.candidates) > 1:
            stated["max_forgetting"] = plan.gate.max_forgetting  # it takes part in the choice
    return fingerprint(stated, plan.seed)

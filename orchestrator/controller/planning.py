"""Compares a plan with the store: which overlays exist, and what each missing one depends on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.controller.dependencies import check_methods, dependencies
from orchestrator.controller.retesting import has_new_tests, tests_in_plan
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.general import read_general
from orchestrator.corpora.heldout import ANCHOR, HELD_OUT_FILE, load_texts
from orchestrator.corpora.monolingual import Monolingual, text_location
from orchestrator.corpora.reserved import Reserved
from orchestrator.episode.pending import Pending
from orchestrator.episode.recipes import is_made_by, recipe_of, sources_of, terminology_of
from orchestrator.errors import InputError
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.vocabulary.vocabulary import Vocabulary


def resolve_plan(plan: Plan, model: StoredModel, watch: Watcher) -> list[Version | Pending]:
    """For each entry, a stored version that has its overlay, or else the work to do.

    Such a version may have another parent, or other test text, than the plan now gives it.
    Writes nothing.
    """
    for name in plan.gate.metrics:
        from orchestrator.evaluation.registry import find_metric  # imports sacreBLEU

        find_metric(name)  # now, rather than after training
    stored = model.versions()[::-1]
    finished = list(_finished(plan, model, stored))
    if len(finished) == len(plan.entries) and not any(
        has_new_tests(plan, entry, version, model)
        for entry, version in zip(plan.entries, finished, strict=True)
    ):
        return list(finished)

    if plan.base.stored and not finished:
        raise _not_stored(plan.base, model)
    pretrained, entries, imported = None, plan.entries, Vocabulary()
    if plan.base.pretrained:
        if finished:
            imported = imported.load_changes(model.version_folder(finished[0].version))
        else:
            from orchestrator.families.pretrained import PretrainedModel  # imports transformers

            pretrained = PretrainedModel.open(plan.base, plan.folder)
            imported = pretrained.vocabulary
        entries = [entry.renamed(imported.find) for entry in entries]
    needs = dependencies(entries, imported, finished)
    check_methods(plan)

    items: dict[str, Version | Pending] = {version.episode: version for version in finished}
    for stated, entry in list(zip(plan.entries, entries, strict=True))[len(finished) :]:
        built_on = needs[entry.name]
        reusable = (
            version
            for version in _made_by(plan, stated, model, stored)
            if _has_same_start(model, version, {name: items[name] for name in built_on})
            and _could_not_leak(model, version, entries, items)
        )
        if version := next(reusable, None):
            items[entry.name] = version
            continue
        if entry.stored:
            raise _not_stored(entry, model)
        reserved = _held_out(plan, model, items)
        corpora = read_corpora(entry.corpora, plan.folder, reserved, watch)
        items[entry.name] = Pending(
            plan=plan,
            entry=entry,
            built_on=built_on,
            recipe=recipe_of(plan, stated),
            corpora=corpora,
            sources=sources_of(plan, entry),
            pretrained=pretrained,
            terminology=terminology_of(plan, entry),
            general=read_general(corpora, plan.folder, reserved, watch),
        )
    for stated, item in zip(plan.entries, items.values(), strict=True):
        if isinstance(item, Version) and has_new_tests(plan, stated, item, model):
            tests_in_plan(plan, stated, item, model, watch)  # so that bad input is found now
    return [_with_monolingual(item, watch) for item in items.values()]


def _not_stored(entry: Base | Episode, model: StoredModel) -> InputError:
    return InputError(
        f"{entry.name} is marked as stored, but {model.name} in {model.store.root} has no such "
        "version: the store is another, or the entry or what it is built on has changed. To train "
        "it, delete its key stored, and correct its paths"
    )


def _with_monolingual(item: Version | Pending, watch: Watcher) -> Version | Pending:
    if not (isinstance(item, Pending) and isinstance(episode := item.entry, Episode)):
        return item
    texts = []
    for language, code in episode.monolingual_codes.items():
        location = text_location(episode.monolingual[code], code, item.plan.folder)
        texts.append(Monolingual(language, location, item.corpora, watch))
    return replace(item, monolingual=texts)


def _finished(plan: Plan, model: StoredModel, stored: Sequence[Version]) -> Iterator[Version]:
    """The versions of the plan's first entries, as far as each is the parent of the next."""
    parent = None
    for entry in plan.entries:
        children = [version for version in stored if version.parent == parent]
        if not (found := next(_made_by(plan, entry, model, children), None)):
            return
        yield found
        parent = found.version


def _made_by(
    plan: Plan, entry: Base | Episode, model: StoredModel, versions: Sequence[Version]
) -> Iterator[Version]:
    """The entry's versions: first those with its test text, then those in production.

    A store can hold several that differ in nothing but their test text.
    """
    tested_otherwise = []
    for version in (version for version in versions if is_made_by(version, plan, entry)):
        if has_new_tests(plan, entry, version, model):
            tested_otherwise.append(version)
        else:
            yield version
    if tested_otherwise:
        serving = {version.version for version in model.ancestry(model.production())}
        yield from sorted(tested_otherwise, key=lambda version: version.version not in serving)


def _has_same_start(
    model: StoredModel, version: Version, wanted: Mapping[str, Version | Pending]
) -> bool:
    """Whether the version's overlay was trained on top of exactly the `wanted` ones."""
    if version.chained:
        return False
    below = model.built_on(version)
    stored = {
        name: item.overlay_files for name, item in wanted.items() if isinstance(item, Version)
    }
    return len(stored) == len(wanted) and stored == {v.episode: v.overlay_files for v in below}


def _could_not_leak(
    model: StoredModel,
    version: Version,
    entries: Sequence[Base | Episode],
    earlier: Mapping[str, Version | Pending],
) -> bool:
    """Whether all earlier held-out text of its pairs was kept out of the version's training."""
    kept_out = {
        ancestor.overlay_files[HELD_OUT_FILE] for ancestor in model.ancestry(version.parent)
    }
    pairs = {frozenset(direction) for direction in version.trained}
    return all(
        isinstance(item, Version) and item.overlay_files[HELD_OUT_FILE] in kept_out
        for entry, item in zip(entries, earlier.values(), strict=False)
        if any(frozenset(corpus.pair) in pairs for corpus in entry.corpora)
    )


def _held_out(plan: Plan, model: StoredModel, earlier: Mapping[str, Version | Pending]) -> Reserved:
    """The validation and test pairs of the earlier entries, on which no later one may train."""
    reserved = Reserved()
    for entry, item in zip(plan.entries, earlier.values(), strict=False):
        if isinstance(item, Version):
            stored = load_texts([model.version_folder(item.version, HELD_OUT_FILE)])
            texts = [
                (t.direction, t.pairs) for t in stored if t.split != ANCHOR and t.is_translated
            ]
            texts += tests_in_plan(plan, entry, item, model, unwatched).items()
        else:
            texts = [(c.spec.pair, pairs) for c in item.corpora for pairs in c.held_out.values()]
            texts += [
                (s.pair, s.text) for s in item.general if s.split != ANCHOR and s.is_translated
            ]
        for direction, pairs in texts:
            reserved.add(direction, pairs)
    return reserved

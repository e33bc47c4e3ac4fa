"""A plan's `test` text can change after training. Then its versions are scored again, in place.

A version is never changed, so the new text and the new scores are kept beside it.
"""

from functools import partial

from orchestrator.corpora.corpus import Corpus
from orchestrator.episode.recipes import has_same_tests, recipe_of, sources_of_tests
from orchestrator.episode.runner import Runner
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Retest, Version
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.revisions import Revision, Texts, revision_file, stored_tests


def has_new_tests(plan: Plan, entry: Base | Episode, version: Version, model: StoredModel) -> bool:
    if entry.stored:
        return False
    known = Revision.find(revision_file(model, version)) or version
    return not has_same_tests(known.recipe, known.sources, plan, entry)


def tests_in_plan(
    plan: Plan, entry: Base | Episode, version: Version, model: StoredModel, watch: Watcher
) -> Texts:
    """A finished entry's test text as the plan now has it. Only new text is read from files."""
    if not has_new_tests(plan, entry, version, model):
        return stored_tests(model, [version])
    if plan.base.pretrained:
        base = model.version_folder(model.ancestry(version.version)[0].version)
        entry = entry.renamed(Vocabulary().load_changes(base).find)
    texts: Texts = {}
    for spec in (spec for spec in entry.corpora if spec.test):
        pairs = Corpus(spec.model_copy(update={"valid": None}), plan.folder, watch).held_out["test"]
        for direction in spec.used_directions:
            turned = pairs if direction == spec.pair else [(b, a) for a, b in pairs]
            texts.setdefault(direction, []).extend(turned)
    return texts


def retested(
    plan: Plan, entry: Base | Episode, version: Version, model: StoredModel, runner: Runner
) -> Version:
    """The version with its scores on the plan's test text. Its ancestors must have had theirs."""
    if has_new_tests(plan, entry, version, model):
        Revision(
            recipe=recipe_of(plan, entry),
            sources=sources_of_tests(plan, entry),
            texts=list(tests_in_plan(plan, entry, version, model, unwatched).items()),
        ).write(revision_file(model, version))
    ancestry = model.ancestry(version.version)
    if not any(Revision.find(revision_file(model, ancestor)) for ancestor in ancestry):
        return version
    texts, earlier = stored_tests(model, ancestry), model.retest(version.version)
    if (key := fingerprint(list(texts.items()))) != (earlier and earlier.text):
        from orchestrator.episode.versions import assess_on_tests

        assessment = runner.compute(partial(assess_on_tests, model, version.version, texts))
        model.set_retest(version.version, Retest(text=key, assessment=assessment))
    return model.version(version.version)

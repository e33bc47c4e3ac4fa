"""Test text that a plan gave after its version was stored, and that is kept beside it."""

from collections.abc import Sequence

from orchestrator.corpora.heldout import HELD_OUT_FILE, load_held_out
from orchestrator.languages import Direction, Pair
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import Record, Source, Version

Texts = dict[Direction, list[Pair]]


class Revision(Record):
    """An entry's test text as the plan last gave it, in place of the one in its version."""

    recipe: str
    sources: dict[str, list[Source]]
    texts: list[tuple[Direction, list[Pair]]]


def stored_tests(model: StoredModel, versions: Sequence[Version]) -> Texts:
    """The test text that the store has for these versions. For each direction the last wins."""
    texts: Texts = {}
    for version in versions:
        if revision := Revision.find(revision_file(model, version)):
            texts |= dict(revision.texts)
        else:
            texts |= load_held_out([model.version_folder(version.version, HELD_OUT_FILE)])["test"]
    return texts


def revision_file(model: StoredModel, version: Version) -> StorePath:
    """The place of a version's `Revision`. It goes by the overlay, and so outlives a parent."""
    return model.retests / f"text-{fingerprint(version.overlay_files)}.json"

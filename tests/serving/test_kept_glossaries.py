"""The glossaries that callers keep in the store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.languages import Direction
from orchestrator.serving.errors import explained
from orchestrator.store import glossaries
from orchestrator.store.glossaries import Dictionary, Glossaries, NoRoom
from orchestrator.store.models import Store

PETS = Dictionary(direction=Direction("en", "de"), entries={"dog": "Köter"})


def test_each_limit_refuses_and_loses_nothing(bucket, monkeypatch):
    model = Store.at(bucket).model("toy")
    anns, bobs = Glossaries(model, "ann"), Glossaries(model, "bob")
    first = anns.create("first", [PETS])
    size = len(first.dump())

    monkeypatch.setattr(glossaries, "MAX_A_KEY", 1)
    with pytest.raises(NoRoom, match="1 glossaries") as refusal:
        anns.create("second", [PETS])
    assert explained(refusal.value).status_code == 456
    monkeypatch.setattr(glossaries, "MAX_BYTES_A_KEY", size + 20)
    with pytest.raises(NoRoom, match="a key's glossaries"):
        anns.change(first.id, lambda glossary: glossary.changed(name="a" * 100))
    monkeypatch.setattr(glossaries, "MAX_BYTES", size + 20)
    with pytest.raises(NoRoom, match="tell the operator"):
        bobs.create("first", [PETS])
    assert (anns.all(), bobs.all()) == ([first], [])

    anns.delete(first.id)
    assert [bobs.create("first", [PETS])] == bobs.all()


def test_changes_at_the_same_time_are_all_kept(tmp_path):
    kept = Glossaries(Store.at(tmp_path).model("toy"), "ann")
    glossary_id = kept.create("pets", []).id
    added = [PETS.changed(direction=Direction("en", code)) for code in "cs de el es fr it".split()]
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda new: kept.change(glossary_id, lambda g: g.with_dictionary(new)), added)
        )
    assert sorted(kept.get(glossary_id).dictionaries, key=lambda d: d.direction) == added

"""What a steered translation may not do, with a search that follows its matches blindly."""

import pytest
import toy

from orchestrator.languages import Direction
from orchestrator.memory.index import Entry, Index
from orchestrator.memory.memory import Memory
from orchestrator.overlays.lineage import Lineage
from orchestrator.text.layer import Text, TextLayer
from orchestrator.text.search import Hypothesis

OWN = "Hund Katze Haus"


@pytest.mark.parametrize(
    ("pair", "steered", "expected"),
    [
        (("dog cat water", "Kind Katze Wasser"), "Kind Katze Haus", "Kind Katze Haus"),
        (("dog cat water", "Kind Katze Wasser"), "Kind Katze Wasser", OWN),  # the other pair
        (("dog cat Hanna", "Kind Katze Hanna"), "Kind Hanna Haus", OWN),  # its name
        (("dog cat water", "Kind Katze 95"), "Kind 95 Haus", OWN),  # its number
        (("dog cat water", "Kind Katze Wasser"), "Kind " * 9, OWN),  # a loop
    ],
)
def test_a_steered_translation_of_another_text_gives_way(trained, pair, steered, expected):
    vocabulary = Lineage.open(toy.stored(trained).overlay_folders(1)).vocabulary
    encode = vocabulary.target_tokenizer("de").encode

    def search(queries):
        return [[Hypothesis(encode(steered if query.examples else OWN), -1)] for query in queries]

    layer, memory = (
        TextLayer(vocabulary, Direction("en", "de")),
        Memory("de", (Index.of([Entry(*pair)]),)),
    )
    [result] = layer.translate([Text("dog cat house")], search, 1, memory)
    assert result.candidates == [expected]
    assert result.evidence.origin == ("model" if expected == OWN else "adapted")

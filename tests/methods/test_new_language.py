"""What lets a checkpoint learn a language in few steps."""

import random
import shutil
from dataclasses import replace

import checkpoints
import numpy as np
import pytest
import torch
import toy
from frozen import assert_moved_only, rows_from, watching_weights
from tokenizers import Tokenizer

import orchestrator
from orchestrator.errors import InputError
from orchestrator.export.folders import export
from orchestrator.languages import Direction
from orchestrator.methods.delta import Delta
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.similar_rows import SimilarRows
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER
from orchestrator.vocabulary import alignment
from orchestrator.vocabulary.alignment import Alignment, Side
from orchestrator.workspace.workspace import Workspace

BASE = {"pretrained": "checkpoint"}


def into(code, **keys):
    text = toy.corpus("en", code, ["train", "valid"], directions=[f"en-{code}"])
    return toy.episode(code, text, steps=60, method="delta", bits=4, **keys)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A T5 that learned Czech in its last layer, and what moved meanwhile."""
    toy.write_corpus((folder := tmp_path_factory.mktemp("taught")) / "data")
    checkpoints.save(
        "t5", folder / "checkpoint", *(toy.lines(folder, f"train.{c}") for c in ("en", "de"))
    )
    layers = Lineage.open(toy.run_here(folder, BASE).overlay_folders(1)).architecture.layers
    czech = into("cs", frozen_layers=len(layers) - 1)
    with watching_weights() as runs:
        model = toy.run_here(folder, BASE, czech)
    inputs = Workspace(model, (1,), model.data_stage(model.version(2))).inputs(1)
    return folder, czech, inputs, runs[0]


def trainer_for(inputs, frozen_layers):
    setup = Delta(bits=4, frozen_layers=frozen_layers).setup(inputs, {})
    setup = replace(setup, new_pieces=inputs.new_pieces)
    settings = Training(max_steps=6, batch_tokens=100)
    return Trainer(inputs.architecture, setup, inputs.data, settings, Resources(), SINGLE_WORKER)


@pytest.mark.parametrize("seed", range(3))
def test_alignment_finds_the_dictionary_whatever_the_order_of_words(seed):
    chance = random.Random(seed)
    meanings = chance.sample(range(50), 50)
    sources = [[0, *chance.sample(range(1, 50), chance.randint(2, 8))] for _ in range(300)]
    targets = [[meanings[word] for word in chance.sample(row, len(row))] for row in sources]
    counts = Alignment(Side.of([[], *sources]), Side.of([[3], *targets])).counts((50, 50))
    assert np.argmax(counts.toarray(), axis=1).tolist() == meanings


@pytest.mark.parametrize("most_cells", [alignment.MAX_CELLS, 20_000])
def test_word_links_keep_their_pairs_and_positions(monkeypatch, most_cells):
    monkeypatch.setattr(alignment, "MAX_CELLS", most_cells)
    chance, words = random.Random(0), [f"w{number}" for number in range(50)]
    sources = [chance.sample(words, chance.randint(0, 8)) for _ in range(2000)] + [words]
    links = alignment.word_links([(row, [w.upper() for w in row[::-1]]) for row in sources])
    mirrored = [[(n, len(row) - 1 - n) for n in range(len(row))] for row in sources]
    assert links == [*mirrored[:-1], []]  # the last is too long to tell
    assert alignment.word_links([]) == []


def test_similar_rows_train_as_a_sum_of_their_own_and_their_groups_values():
    pieces = {3: "▁hrála", 4: "▁spala", 5: "▁Hrad", 7: "<0x41>"}
    values, gradient = torch.zeros(8, 2), torch.zeros(8, 2)
    similar, gradient[3] = SimilarRows(pieces, values, gradient, rows=8), 1
    similar.collect_gradient()
    similar.step -= similar.step.grad
    similar.apply_step()
    # Its own five groups; then its shape and both endings; then its first two letters.
    assert values[:, 0].tolist() == [0, 0, 0, -5, -3, -1, 0, 0] and not similar.step.any()


def test_only_the_last_layers_and_the_new_rows_move(taught):
    _, _, inputs, moved = taught
    last, [table] = f"{inputs.architecture.layers[-1]}.", inputs.architecture.tables
    masks = {name: torch.tensor(True) for name in moved if name.startswith(last)}
    assert_moved_only(moved, masks | {table: rows_from(inputs.old_rows, moved[table])})
    with pytest.raises(InputError, match="frozen_layers is 99"):
        Delta(frozen_layers=99).setup(inputs, {})
    with pytest.raises(InputError, match="frozen_layers is 99"):  # which `check` comes to
        Delta(frozen_layers=99).trainable_share(inputs.architecture.family.shape)


def test_no_backward_pass_enters_a_frozen_encoder(taught):
    inputs, needs_gradient = taught[2], []
    for frozen_layers in (len(inputs.architecture.layers) - 1, None):
        trainer = trainer_for(inputs, frozen_layers)
        trainer.network.encoder.final_layer_norm.register_forward_hook(
            lambda module, given, states: needs_gradient.append(states.requires_grad)
        )
        next(trainer.steps(0))
    assert needs_gradient == [False, True]


def test_a_resumed_run_has_the_groups_moments(taught):
    whole, resumed = (trainer_for(taught[2], 1) for _ in range(2))
    for step, _ in enumerate(whole.steps(0), 1):
        if step == 3:
            resumed.optimizer.restore(whole.optimizer.state(), 0.5)
    assert len(list(resumed.steps(0, done=3))) == 3
    torch.testing.assert_close(resumed.optimizer.state(), whole.optimizer.state(), rtol=0, atol=0)


def test_a_word_that_the_checkpoint_has_too_gets_a_row_that_can_train(taught):
    vocabulary, old_rows = taught[2].data.vocabulary, taught[2].old_rows
    known, czech = (
        vocabulary.source_tokenizer("en").pieces,
        vocabulary.target_tokenizer("cs").pieces,
    )
    shared = {piece for piece, row in czech.items() if row < old_rows}
    assert (
        shared and {len(piece) for piece in shared} == {1} and czech.keys() & known.keys() - shared
    )


def test_a_lone_direction_needs_no_prompt_also_after_later_episodes(taught, tmp_path):
    folder = shutil.copytree(taught[0], tmp_path / "project")
    both = toy.episode("el", toy.corpus("en", "el", ["train", "valid"]), steps=2, method="delta")
    model = toy.run_here(folder, BASE, taught[1], both)
    vocabulary = Lineage.open(model.overlay_folders(3)).vocabulary
    assert vocabulary["cs"].retries_loops and not vocabulary["de"].retries_loops
    prompted = [bool(vocabulary.frame(Direction("en", code)).before) for code in ("cs", "de", "el")]
    assert prompted == [False, True, True]
    german, czech = Direction("en", "de"), Direction("en", "cs")
    together = taught[2].data.vocabulary.without_prompt(german).telling_apart([german, czech])
    assert not together.frame(german).before and together.frame(czech).before

    texts = toy.lines(folder, "test.en")[:5]
    before, after = (
        orchestrator.load(f"toy@{n}", store=folder / "store").translate(
            texts, source="en", target="cs"
        )
        for n in (2, 3)
    )
    assert before == after and model.version(2).assessment.scores["valid"]["en-cs"].chrf > 30
    assert export(model, 3, "en", "cs", "transformers", folder / "out") == []
    ids = Tokenizer.from_file(str(folder / "out" / "tokenizer.json")).encode(texts[0]).ids
    assert ids[:-1] == taught[2].data.vocabulary.source_tokenizer("en").encode(texts[0])

from types import SimpleNamespace

import pytest
import torch

from orchestrator.families.architecture import Architecture
from orchestrator.families.network import initial_weights
from orchestrator.methods.bvp import Bvp
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.overlays.patch import Patch, pruned_percent
from orchestrator.plan.settings import Dimensions

ARCHITECTURE = Architecture.of(
    Dimensions(encoder_layers=1, decoder_layers=1, width=16, feed_forward=30, heads=2)
)


def select(old, probe, a, b):
    parent = SimpleNamespace(
        architecture=ARCHITECTURE, weights=lambda: old, vocabulary=SimpleNamespace(size=20)
    )
    inputs = EpisodeInputs(parent, SimpleNamespace(vocabulary=SimpleNamespace(size=25)), {}, seed=0)
    method = Bvp(a=a, b=b)
    setup = method.setup(inputs, probe)
    return method.patch(inputs, setup, setup.weights)


def naive_mask(old, new, a, b):
    old, moved = old.flatten().tolist(), (new - old).abs().flatten().tolist()
    places = range(len(old))
    small = sorted(places, key=lambda i: abs(old[i]))[: int(len(old) * a / 100)]
    varied = sorted(places, key=lambda i: -moved[i])[: int(len(old) * b / 100)]
    return sorted(set(small) & set(varied))


def pair_of_models(seed, coarse=False):
    parent, probe = (
        initial_weights(ARCHITECTURE, 20, seed),
        initial_weights(ARCHITECTURE, 25, ~seed % 99),
    )
    if coarse:  # few distinct values, so that nearly everything ties
        return ({n: (w * 64).round() / 64 for n, w in model.items()} for model in (parent, probe))
    return parent, probe


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize(
    ("seed", "a", "b"), [(0, 25, 25), (1, 25, 5), (2, 33.3, 100), (3, 0.1, 75)]
)
def test_masks_match_a_naive_reference(seed, a, b, coarse):
    parent, probe = pair_of_models(seed, coarse)
    masks = select(parent, probe, a, b).masks
    assert len(masks) == 16
    for name, mask in masks.items():
        assert mask.flatten().nonzero()[:, 0].tolist() == naive_mask(
            parent[name], probe[name], a, b
        )


def test_norms_and_embeddings_are_never_pruned():
    masks = select(*pair_of_models(0), 100, 100).masks
    assert not [name for name in masks if "norm" in name or "shared" in name or "bias" in name]
    assert pruned_percent(masks) == 100


def test_a_stored_patch_starts_from_the_probe_and_leaves_the_rest(tmp_path):
    parent, probe = pair_of_models(0)
    select(parent, probe, 25, 50).save(tmp_path)
    patch = Patch.load(tmp_path)
    for name, weight in patch.apply(parent).items():
        if name in patch.masks:
            assert torch.equal(weight, torch.where(patch.masks[name], probe[name], parent[name]))
        elif name in ARCHITECTURE.tables:
            assert torch.equal(weight, torch.cat([parent[name], probe[name][20:]]))
        else:
            assert torch.equal(weight, parent[name])

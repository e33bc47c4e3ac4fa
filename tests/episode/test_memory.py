"""The estimate of memory, on the shapes of published checkpoints. `benchmarks/size.py` measures."""

import pytest
import toy
from published import base_size

from orchestrator.episode.memory import EntryMemory, default_precision
from orchestrator.plan.loader import load_plan
from orchestrator.training.memory import Device

GB = 10**9
CPU, T4 = Device(23 * GB), Device(32 * GB, 16 * GB)
CARD_24, CARD_80 = Device(64 * GB, 24 * GB, True), Device(128 * GB, 80 * GB, True)


@pytest.fixture
def needs(tmp_path):
    def of(checkpoint, device, resources=(), adapts=False, **keys):
        czech = {"name": "czech", "corpora": [toy.corpus("en", "cs")], **keys}
        path = toy.write_plan(tmp_path, {"pretrained": "a/b"}, czech, resources=dict(resources))
        plan, base = load_plan(path), base_size(checkpoint)
        entries = [
            EntryMemory(base, plan, plan.base),
            EntryMemory(base, plan, plan.episodes[0], 10**5, 8000, adapts),
        ]
        return {need.title: need for entry in entries for need in entry.needs(device)}

    return of


@pytest.mark.parametrize(
    ("checkpoint", "device", "keys"),
    [
        ("gemma3-4b", CARD_80, {"method": "delta"}),
        ("gemma3-4b", CARD_80, {"method": "bvp"}),
        ("nllb-3.3b", CARD_24, {"method": "lora"}),
        ("nllb-3.3b", CARD_24, {"method": "lora", "adapts": True}),
        ("gemma3-27b", CARD_80, {"method": "lora", "rank": 16}),
    ],
)
def test_what_is_meant_to_fit_does(needs, checkpoint, device, keys):
    found = needs(checkpoint, device, {"activation_checkpointing": True}, **keys)
    assert not [need.describe(device) for need in found.values() if not need.fits(device)]


def test_a_low_rank_fits_where_the_default_does_not(needs):
    saving = {"activation_checkpointing": True}
    assert not needs("gemma3-27b", CARD_80, saving, method="lora")["lora in czech"].fits(CARD_80)


def test_the_host_counts_beside_the_card_but_a_mapped_file_need_not_fit(needs):
    small_host = CARD_80._replace(host=32 * GB)
    assert not needs("gemma3-4b", small_host, method="delta")["delta in czech"].fits(small_host)
    importing = needs("gemma3-27b", small_host)["importing the base"]
    assert importing.host > 54 * GB and importing.fits(small_host)


@pytest.mark.parametrize(
    ("billions", "stored_as", "stated", "device", "expected"),
    [
        (0.6, "bfloat16", None, CPU, "float32"),
        (3, "bfloat16", None, CPU, "bfloat16"),
        (0.6, "bfloat16", None, CARD_24, "bfloat16"),
        (0.6, "bfloat16", None, T4, "float32"),
        (3, "bfloat16", "int8", CPU, "bfloat16"),
        (3, "bfloat16", "float32", CARD_80, "float32"),
        (0.6, "bfloat16", "bfloat16", CPU, "bfloat16"),
        (3, "float32", None, CARD_24, "float32"),
        (0.6, "float32", "bfloat16", CARD_24, "float32"),  # until each direction has passed
        (10, "float32", "bfloat16", CARD_24, "bfloat16"),
    ],
)
def test_the_precision_of_a_base(billions, stored_as, stated, device, expected):
    assert default_precision(billions * GB, stored_as, stated, device) == expected

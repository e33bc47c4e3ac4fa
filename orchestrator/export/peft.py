"""A direction as a PEFT adapter for the checkpoint that the base was imported from."""

from collections import defaultdict
from pathlib import Path

import torch

from orchestrator.errors import InputError
from orchestrator.families.weights import save_weights
from orchestrator.overlays.changes import LowRank
from orchestrator.overlays.patch import Patch
from orchestrator.overlays.view import View
from orchestrator.store.records import Settings

_INSTEAD = "use --format transformers"


def save_adapter(view: View, base: Settings, folder: Path) -> None:
    """Episodes that are built on each other become one adapter, with the sum of their ranks."""
    from peft import LoraConfig  # slow to import

    tensors, modules, rank = {}, [], 0
    for name, parts in _factors(view).items():
        modules.append(module := view.architecture.published_name(name).removesuffix(".weight"))
        right = torch.cat([part.right for part in parts])
        tensors[f"base_model.model.{module}.lora_A.weight"], rank = right, len(right)
        tensors[f"base_model.model.{module}.lora_B.weight"] = torch.cat([p.left for p in parts], 1)
    save_weights(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
    config = LoraConfig(
        task_type=view.architecture.family.peft_task,
        base_model_name_or_path=str(base["pretrained"]),
        revision=str(base["revision"]) if base["revision"] else None,
        r=rank,
        lora_alpha=rank,  # the stored factors are scaled already
        target_modules=modules,
        inference_mode=True,
    )
    config.save_pretrained(str(folder))


def _factors(view: View) -> dict[str, list[LowRank]]:
    base, *overlays = view.overlays
    if not (view.architecture.pretrained and overlays):
        raise InputError(
            f"{view.direction} is not an episode on a pretrained checkpoint, as a PEFT adapter "
            f"must be; {_INSTEAD}"
        )
    factors = defaultdict[str, list[LowRank]](list)
    for overlay in (*overlays, *view.pruned_by):
        patch = Patch.load(overlay.folder)
        low_rank = {name: c for name, c in patch.changes.items() if isinstance(c, LowRank)}
        if patch.masks or not low_rank or low_rank.keys() != patch.changes.keys():
            raise InputError(
                f"{view.direction} has weights that a method other than lora changed; {_INSTEAD}"
            )
        for name, change in low_rank.items():
            factors[name].append(change)
    if view.vocabulary.size > base.vocabulary.size or view.vocabulary.framing.split:
        raise InputError(
            f"{view.direction} needs embedding rows that the checkpoint lacks, and a PEFT adapter "
            f"has no place for; {_INSTEAD}"
        )
    return factors

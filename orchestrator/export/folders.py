"""The files of an export, in the layout of transformers, CTranslate2 or PEFT."""

import json
from pathlib import Path
from typing import Any, Literal

import torch

from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.ctranslate_spec import assemble, is_expressible
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.errors import InputError
from orchestrator.export.card import model_card
from orchestrator.export.peft import save_adapter
from orchestrator.export.tokenizer import ExportedVocabulary
from orchestrator.families.architecture import BIAS
from orchestrator.families.weights import save_weights
from orchestrator.languages import english_name
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.view import View
from orchestrator.store.files import building
from orchestrator.store.models import StoredModel

Format = Literal["transformers", "ctranslate2", "peft"]


def export(
    model: StoredModel, number: int, source: str, target: str, layout: Format, folder: Path
) -> list[str]:
    """Write a direction into a new or empty folder.

    Returns warnings about the ways in which the export differs from what is served.
    """
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder; name a new one")
    lineage = Lineage.open(model.overlay_folders(number))
    view = lineage.view(lineage.direction(source, target))
    if view.has_adapters:
        raise InputError(
            f"{view.direction} runs on adapters, for which no format has a place; "
            "train it with another method, such as lora"
        )
    assessment, precision = model.ancestry(number)[-1].assessment, view.architecture.precision
    if assessment.is_direct_in_int8(view.direction):
        precision = "int8"
    if layout == "ctranslate2" and not is_expressible(view, precision):
        raise InputError(
            "CTranslate2 cannot express this network, or its embedding table takes 4 GiB; "
            "use --format transformers"
        )
    vocabulary = ExportedVocabulary(view)
    names = vocabulary.names
    with building(folder.resolve()) as draft:
        vocabulary.tokenizer.save(str(draft / "tokenizer.json"))
        _write_json(draft / "tokenizer_config.json", vocabulary.config())
        if layout == "ctranslate2":
            assemble(view, names[vocabulary.offset :], names, precision).save(str(draft))
        else:
            _write_json(draft / "generation_config.json", _generation_settings(view, len(names)))
        if layout == "transformers":
            _transformers(view, vocabulary, draft)
        if layout == "peft":
            save_adapter(view, model.ancestry(number)[0].settings, draft)
        card = model_card(model, number, view, names, layout, folder)
        (draft / "README.md").write_text(card, encoding="utf-8")

    reader = view.vocabulary.source_tokenizer(view.direction.source)
    pairs = load_held_out(lineage.folders)["valid"].get(view.direction, [])
    differing = [
        text
        for text, _ in pairs
        if vocabulary.tokenizer.encode(text, add_special_tokens=False).ids
        != [row + vocabulary.offset for row in reader.encode(text)]
    ]
    warnings = [
        f"the exported tokenizer splits {len(differing)} validation sentences differently, "
        f"such as: {first}"
        for first in differing[:1]
    ]
    if (
        layout == "transformers"
        and (loader := view.architecture.family.tokenizer_class) != "AutoTokenizer"
    ):
        warnings.append(f"AutoTokenizer would misread this family's tokenizer; load it by {loader}")
    if any(file.direction == view.direction for file in model.memory(number)):
        warnings.append("the export has the model alone, without the version's translation memory")
    if Translator(lineage).scored_as(assessment).route(view.direction) == "pivot":
        numbers = [version.version for version in model.ancestry(number)]
        by_folder = dict(zip(lineage.folders, numbers, strict=True))
        legs = [
            f"{leg.direction} of {model.label(by_folder[leg.overlays[-1].folder])}"
            for leg in lineage.pivot(view.direction)
        ]
        hub = english_name(lineage.pivot(view.direction)[0].direction.target)
        warnings.append(
            f"{view.direction} is served through {hub}, not by the direct model "
            f"in this folder; to do likewise, export {' and '.join(legs)}"
        )
    return warnings


def _transformers(view: View, vocabulary: ExportedVocabulary, folder: Path) -> None:
    weights, rows = view.weights_in(view.architecture.precision), len(vocabulary.names)
    for name in view.architecture.tables if vocabulary.offset else ():
        weights[name] = torch.cat([weights[name]] * 2)
    if BIAS in weights:
        weights[BIAS] = weights[BIAS].reshape(1, -1)
    save_weights(weights, folder / "model.safetensors", {"format": "pt"})
    _write_json(folder / "config.json", view.architecture.config_for(rows))


def _generation_settings(view: View, rows: int) -> dict[str, Any]:
    """Those that bring transformers' `generate` closest to our search, given `rows` outputs."""
    framing, (start, *forced) = view.vocabulary.framing, view.frame.start
    return {
        "decoder_start_token_id": start,
        "forced_bos_token_id": forced[0] if forced else None,
        "eos_token_id": view.ends if framing.line_ends else framing.end,
        "pad_token_id": framing.pad,
        "num_beams": BEAM,
        "length_penalty": view.length_penalty,
        "max_length": framing.positions,
        "min_new_tokens": len(forced) + 1,  # or an empty output would take a place in the beam
        # Together these two equal a softmax over the language's own rows, as in training.
        "suppress_tokens": sorted(set(range(rows)).difference(view.target.outputs)) or None,
        "renormalize_logits": True,
        "early_stopping": True,
    }


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, sort_keys=True) + "\n", encoding="utf-8")

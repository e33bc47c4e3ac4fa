"""Overlay switching, the agreement of the engines, and their race against transformers."""

import itertools
import operator
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
from races import by_hand
from transformers import AutoModelForSeq2SeqLM

from checks.model import NEW, OLD, Project
from checks.report import Figures, require
from orchestrator.engines.decoder import CachedDecoder
from orchestrator.engines.pytorch import SharedBase, TorchEngine
from orchestrator.families.network import best_device, build_network
from orchestrator.families.products import compute_dtype
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.text.search import Beam

_BEAM = 4
_ROUNDING = 1e-5  # a GPU may round a weight's sum with its difference otherwise than a CPU
_PEER_BYTES_A_SENTENCE = 10**8
_LOGIT_TOLERANCE = 0.01
_LEAST_AGREEMENT = 0.5  # a random model's hypotheses are close, so rounding reorders some


def views_of(project: Project, episodes: Sequence[str]) -> dict[str, View]:
    added = {name: project.lineage(name).view(NEW) for name in episodes}
    return {"base": project.lineage().view(OLD), **added}


def check_switching(views: dict[str, View], figures: Figures) -> None:
    """Goes from each view to each other, and compares the weights with a plain copy."""
    base, plain = SharedBase("float32"), {name: view.weights() for name, view in views.items()}
    loaded = {name: base.load(view) for name, view in views.items()}
    for first, second in itertools.permutations(views, 2):
        with base.weights.switched_to(loaded[first][0]):
            began = _now()
        with base.weights.switched_to(loaded[second][0]) as weights:
            figures[f"{first}_to_{second}_seconds"] = _now() - began
            for name, weight in plain[second].items():
                difference = float((weights[name] - weight.to(base.weights.device)).abs().max())
                limit = _ROUNDING * (second == "delta")
                require(
                    difference <= limit, f"{name} is wrong after going from {first} to {second}"
                )


@torch.inference_mode()
def check_logits(project: Project, view: View, figures: Figures) -> None:
    """The torch engine against transformers' own forward pass, for a sentence's first token."""
    base, device, source = SharedBase("float32"), best_device(), project.sources(view)[0]
    ids, start = (torch.tensor([row], device=device) for row in (source, view.frame.start))
    with base.weights.switched_to(base.load(view)[0]) as weights:
        decoder = CachedDecoder(view, weights, [source])
        *_, ours = (decoder.step(token)[0, 0] for token in start.split(1, dim=1))
    network = build_network(view.architecture, view.weights(), device).eval()
    theirs = network(ids, decoder_input_ids=start).logits[0, -1, decoder.tokens]
    figures["largest_difference"] = difference = float(
        (ours - theirs)[~ours.isneginf()].abs().max()
    )
    require(difference < _LOGIT_TOLERANCE, "the torch engine's logits are not transformers'")


def check_engines(project: Project, view: View, figures: Figures) -> None:
    """The share of the hypotheses, all of the beam, that both engines have in the same place."""
    if not find_spec("ctranslate2"):
        figures["skipped"] = "ctranslate2 is not installed"
        return
    from orchestrator.engines.ctranslate import CTranslate2Engine

    search = view, project.sources(view), _BEAM, project.size.output_tokens, _BEAM
    ours, theirs = (
        list(itertools.chain(*engine.generate(*search)))
        for engine in (TorchEngine(view, SharedBase("float32")), CTranslate2Engine(view, "float32"))
    )
    figures["same_hypotheses"] = share = sum(map(operator.eq, ours, theirs)) / len(ours)
    require(share >= _LEAST_AGREEMENT, "torch and CTranslate2 translate differently")


def race_translation(project: Project, checkpoint: Path, figures: Figures) -> None:
    """On the base, which is as fast as PEFT with LoRA merged and writes outputs of full length."""
    view, limit = project.lineage().view(OLD), project.size.output_tokens
    sources, (start, tag) = project.sources(view), view.frame.start
    peer = AutoModelForSeq2SeqLM.from_pretrained(checkpoint, dtype=_precision()).to(best_device())
    options = {"decoder_start_token_id": start, "forced_bos_token_id": tag, "max_new_tokens": limit}

    def by_peer(batch: int) -> int:
        outputs = by_hand.generate(peer, sources, batch, **options)
        return sum(len(ids) - 2 - ids.count(peer.config.pad_token_id) for ids in outputs)

    rates = engine_rates(project, view)
    peer_rate = max(_rate(partial(by_peer, batch)) for batch in _peer_batches(len(sources)))
    figures |= rates | {"peer_tokens_per_second": peer_rate}
    figures["speedup"] = max(rates.values()) / peer_rate


def engine_rates(project: Project, view: View) -> dict[str, float]:
    """The output tokens a second of each engine that is installed and can run the view."""
    search, precision = (
        (view, project.sources(view), _BEAM, project.size.output_tokens, 1),
        _precision(),
    )

    def rate_of(generate: Callable[..., list[Beam]]) -> float:
        return _rate(lambda: sum(len(best.ids) for [best] in generate(*search)))

    rates = {"torch_tokens_per_second": rate_of(TorchEngine(view, SharedBase(precision)).generate)}
    if find_spec("ctranslate2"):
        from orchestrator.engines.ctranslate import CTranslate2Engine, can_run

        if can_run(view, precision):
            engine = CTranslate2Engine(view, precision)
            rates["ctranslate2_tokens_per_second"] = rate_of(engine.generate)
    return rates


def _precision() -> Precision:
    return "bfloat16" if compute_dtype(best_device()) == torch.bfloat16 else "float32"


def _peer_batches(sentences: int) -> list[int]:
    """The batch sizes to try for the peer: the larger ones where the card has room for them."""
    if not torch.cuda.is_available():
        return [sentences]
    most = torch.cuda.get_device_properties().total_memory // _PEER_BYTES_A_SENTENCE
    return [min(batch, most) for batch in (sentences // 4, sentences)]


def _rate(translate: Callable[[], int]) -> float:
    """Tokens a second in the second of two runs."""
    translate()
    began = _now()
    return translate() / (_now() - began)


def _now() -> float:
    torch.get_device_module().synchronize()
    return time.perf_counter()

"""The torch engine against the plain weights and against CTranslate2, and who gets which."""

import itertools
import random
import shutil
from dataclasses import replace

import checkpoints
import pytest
import torch
import toy
from safetensors.torch import load_file
from toy import corpus, episode

from orchestrator.engines.decoder import CachedDecoder
from orchestrator.engines.footprint import on_shared_base, own_copy, part_sizes
from orchestrator.engines.placement import EngineRequest, directions_by_priority
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.pytorch import SharedBase
from orchestrator.engines.search import Overflow
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.space import pooled
from orchestrator.families.architecture import SHARED
from orchestrator.families.network import build_network
from orchestrator.languages import Direction
from orchestrator.overlays.edits import AddDifference
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.overlay import WEIGHTS_FILE
from orchestrator.overlays.patch import Patch
from orchestrator.overlays.view import ModularView
from orchestrator.store.disk import OnDisk
from orchestrator.store.stages import Stages
from orchestrator.text.search import Query

EN_DE, EN_CS = Direction("en", "de"), Direction("en", "cs")
ADDED = {"pl": "lora", "sk": "delta", "sl": "adapter", "hr": "embeddings"}


def newest(model):
    return Lineage.open(model.overlay_folders(model.numbers()[-1]))


def added(code, **more):
    pair = corpus("en", code, ["train", "valid"], directions=[f"en-{code}"])
    return episode(code, pair, steps=4, **more)


@pytest.fixture(scope="module")
def lineages(trained, tmp_path_factory):
    """Versions with every kind of overlay. The added languages' toy text is Greek."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("overlays") / "project")
    for split, code in itertools.product(("train", "valid"), ADDED):
        shutil.copy(folder / f"data/{split}.el", folder / f"data/{split}.{code}")
    plans = {
        "exact": [toy.CZECH, *(added(code, method=method) for code, method in ADDED.items())],
        "pruned": [added(code, retention="pruned") for code in ("pl", "sk")],
        "finetune": [added("pl", method="finetune"), added("sk", method="lora")],
    }
    return {name: newest(toy.run_here(folder, toy.base(), *plan)) for name, plan in plans.items()}


def views_of(lineage):
    views = map(lineage.view, filter(lineage.is_direct, directions_by_priority(lineage)))
    return list({view.key: view for view in views}.values())


def sources_of(view, folder):
    reader = view.vocabulary.source_tokenizer(view.direction.source)
    lines = toy.lines(folder, f"test.{view.direction.source}")
    return [view.frame.around(reader.encode(line)) for line in lines]


def plain_weights(view):
    """Computed out of place, and without edits."""
    if isinstance(view, ModularView):
        source, encoder, target, decoder = map(load_file, view.module_files)
        return encoder | decoder | {SHARED: torch.cat([target[SHARED], source[SHARED]])}
    weights = load_file(view.overlays[0].folder / WEIGHTS_FILE)
    for overlay in view.overlays[1:]:
        patch = Patch.load(overlay.folder)
        is_inherited = overlay.header.passed_on or overlay is view.overlays[-1]
        weights = (patch if is_inherited else Patch(rows=patch.rows)).apply(weights)
    for overlay in view.pruned_by:
        for name, mask in Patch.load(overlay.folder).masks.items():
            weights[name] = weights[name].masked_fill(mask, 0)
    return weights


def assert_switches_exactly(views):
    base = SharedBase("float32")
    loaded = [(base.load(view), plain_weights(view)) for view in views]
    for view, (_, plain) in zip(views, loaded, strict=True):
        torch.testing.assert_close(view.weights(), plain, atol=0, rtol=0)
    for (tensors, _), plain in [*loaded, *random.Random(0).choices(loaded, k=60)]:
        with base.weights.switched_to(tensors) as weights:
            assert weights.keys() == plain.keys()
            for name, weight in weights.items():
                assert torch.equal(weight.view(torch.int32), plain[name].view(torch.int32)), name


def test_overlays_go_in_and_come_out_bit_for_bit(lineages):
    assert any(view.pruned_by for view in views_of(lineages["pruned"]))
    assert_switches_exactly([view for one in lineages.values() for view in views_of(one)])


def test_overlays_switch_and_are_scored_on_the_device(gpu, lineages, trained, tmp_path):
    lineage = lineages["exact"]
    views = [*views_of(lineage), *views_of(lineages["pruned"])]
    pairs = list(zip(*(toy.lines(trained, f"test.{code}")[:3] for code in EN_CS), strict=True))

    def score(folder):
        translator, stages = Translator(lineage, EnginePool("torch")), Stages(OnDisk(folder))
        evaluator = Evaluator(translator, translator, {"valid": {EN_CS: pairs}}, stages)
        return evaluator.score("valid", EN_CS), pooled(lineage.view(EN_CS), pairs[0]).cpu()

    with gpu():
        base = SharedBase("float32")
        for view in [*views, views[0]]:
            with base.weights.switched_to(base.load(view)[0]) as weights:
                assert all(weight.is_cuda for weight in weights.values())
                torch.testing.assert_close({n: w.cpu() for n, w in weights.items()}, view.weights())
        on_device = score(tmp_path / "device")
    plain = score(tmp_path / "plain")
    assert on_device[0] == plain[0] and plain[0].bleu > 0
    torch.testing.assert_close(on_device[1], plain[1], atol=1e-4, rtol=0)


def test_modules_go_in_and_come_out_bit_for_bit(fresh):
    model = toy.run_here(fresh, toy.base(steps=2) | {"architecture": "m2"})
    views = views_of(newest(model))
    assert len(views) == 6
    assert_switches_exactly(views)


def test_a_switch_that_fails_half_way_leaves_no_trace(lineages, monkeypatch):
    base, lineage = SharedBase("float32"), lineages["exact"]
    (plain, _), (lora, _) = (base.load(lineage.view(d)) for d in (EN_DE, Direction("en", "pl")))

    def fail(edit, weight):
        weight.add_(1)
        raise MemoryError

    monkeypatch.setattr(AddDifference, "apply", fail)
    with pytest.raises(MemoryError), base.weights.switched_to(lora):
        pass
    with base.weights.switched_to(plain) as weights:
        torch.testing.assert_close(weights, lineage.view(EN_DE).weights(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("beam", "limit"), [(1, 32), (2, 32), (4, 32), (4, 3), (8, 32), (4, [2, 32, 5, 4] * 5)]
)
def test_both_engines_find_the_same_hypotheses_in_the_same_order(lineages, trained, beam, limit):
    for view in map(lineages["exact"].view, (EN_DE, EN_CS, EN_CS.reverse)):
        fast, shared = (
            EnginePool(name)
            .engine(view, "float32")
            .generate(view, sources_of(view, trained), beam, limit, beam)
            for name in ("ctranslate2", "torch")
        )
        assert shared == fast


def test_a_low_length_penalty_favours_short_outputs_and_leaves_their_scores(lineages, trained):
    usual = lineages["exact"].view(EN_DE)
    [base] = usual.overlays
    header = base.header.changed(architecture=usual.architecture.changed(length_penalty=0.1))
    brief = replace(usual, overlays=(replace(base, header=header),))

    def search(name, view):
        engine = EnginePool(name).engine(view, "float32")
        return engine.generate(view, sources_of(view, trained), 8, [32, 5] * 10, 8)

    def length_of_best_half(beams):
        return sum(len(hypothesis.ids) for beam in beams for hypothesis in beam[:4])

    fast, shared = search("ctranslate2", brief), search("torch", brief)
    assert shared == fast
    assert length_of_best_half(fast) < length_of_best_half(search("ctranslate2", usual))
    scores = [[one.score for beam in beams for one in beam] for beams in (shared, fast)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_a_loop_is_searched_again_without_repeats_alike_by_both_engines(fresh, monkeypatch):
    for name in ("train.de", "valid.de"):  # it learns to say its first word over and over
        words = (line.split()[0] for line in toy.lines(fresh, name))
        (fresh / "data" / name).write_text(
            "".join(f"{word} " * 6 + "\n" for word in words), "utf-8"
        )
    base = toy.base(steps=100) | {
        "corpora": [toy.corpus("en", "de", ["train", "test"], directions=["en-de"])]
    }
    lineage = newest(toy.run_here(fresh, base))
    view, texts = lineage.view(EN_DE), toy.lines(fresh, "test.en")
    assert not view.target.retries_loops  # a base's language translates as it always has
    monkeypatch.setattr(type(view), "target", replace(view.target, retries_loops=True))
    queries = [Query(view.vocabulary.source_tokenizer("en").encode(text)) for text in texts]
    fast, shared = (
        Translator(lineage, EnginePool(name)).search(view, "float32", queries)
        for name in ("ctranslate2", "torch")
    )
    sources = [view.frame.around(query.ids) for query in queries]
    first_tries = EnginePool().engine(view, "float32").generate(view, sources, 4, 32, 1)

    def repeats(beam):
        pairs = list(itertools.pairwise(beam[0].ids))
        return len(set(pairs)) < len(pairs)

    assert all(map(repeats, first_tries)) and not any(map(repeats, fast))
    assert [beam[0] for beam in shared] == [beam[0] for beam in fast]


@pytest.mark.parametrize("family", ["mbart", "nllb", "marian-split", "t5-untied"])
def test_a_published_family_searches_alike_and_runs_as_in_transformers(fresh, family):
    checkpoints.save(family, fresh / "checkpoint", *(toy.lines(fresh, f"train.{c}") for c in EN_DE))
    base = {"pretrained": "checkpoint", "length_penalty": 0.6}
    for split in ("train", "valid"):
        shutil.copy(fresh / f"data/{split}.cs", fresh / f"data/{split}.dsb")
    lineage = newest(toy.run_here(fresh, base, added("dsb", method="adapter")))
    assert_switches_exactly(views_of(lineage))

    view = lineage.view(EN_DE)
    assert view.length_penalty == 0.6
    for beam, limit in ((4, 64), (4, 3), (32, 8)):
        fast, shared = (
            EnginePool(name)
            .engine(view, "float32")
            .generate(view, sources_of(view, fresh), beam, limit, 4)
            for name in ("ctranslate2", "torch")
        )
        assert shared == fast
        scores = [[best.score for best, *_ in beams] for beams in (shared, fast)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-3)

    view = lineage.view(Direction("en", "dsb"))
    weights, chance = view.weights(), random.Random(0)
    source, target = (chance.choices(view.target.outputs[3:], k=100) for _ in range(2))
    with torch.inference_mode():
        network = build_network(view.architecture, weights, torch.device("cpu")).eval()
        plain = network(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0]
        decoder = CachedDecoder(view, weights, [source, [*source, *source[:9]]])
        steps = [decoder.step(torch.full((2, 1), token))[0, 0] for token in target]
    ours = torch.stack(steps)[:, steps[0].isfinite()]
    torch.testing.assert_close(ours, plain[:, view.target.outputs], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_halves_the_base_and_translates_alike(lineages, trained, precision):
    view, pools = lineages["exact"].view(EN_DE), (EnginePool("torch"), EnginePool("torch"))
    full, half = (
        pool.engine(view, one).generate(view, sources_of(view, trained), 4, 32, 1)
        for pool, one in zip(pools, ("float32", precision), strict=True)
    )
    assert sum(a == b for a, b in zip(full, half, strict=True)) >= 0.9 * len(full)
    base = SharedBase(precision)
    with base.weights.switched_to(base.load(view)[0]) as weights:
        held = sum(weight.nbytes for weight in weights.values())
    assert held == pytest.approx(sum(pools[1].sizes), rel=0.02) == sum(pools[0].sizes) / 2


def test_an_overflow_is_an_error_and_not_a_translation(lineages, trained):
    view = lineages["exact"].view(EN_DE)
    engine = EnginePool("torch").engine(view, "float16")
    with engine._base.weights.switched_to(engine._tensors) as weights:
        weights["model.decoder.layers.0.fc1.weight"].mul_(60_000)
    with pytest.raises(Overflow):
        engine.generate(view, sources_of(view, trained), 4, 32, 1)


@pytest.mark.parametrize("name", ["exact", "pruned"])
def test_views_that_do_not_fit_share_one_base_whatever_the_traffic(lineages, name):
    views = views_of(lineages[name])
    needs = [EngineRequest(view, "float32") for view in views]
    shared = (on_shared_base(view, "float32") for view in views)
    memory = sum(part_sizes([own_copy(views[0], "float32"), *shared]))
    for order in (needs, needs[::-1]):
        pool = EnginePool(memory=memory).with_engines_assigned(needs)
        for need in order:
            pool.engine(*need)
        names = [type(pool.loaded(*need)).__name__ for need in needs]
        assert names == ["CTranslate2Engine", *["TorchEngine"] * (len(views) - 1)]
        assert len({id(pool.loaded(*need)._base) for need in needs[1:]}) == 1
        assert sum(pool.sizes) <= memory


def test_equal_views_share_an_engine_and_the_least_recently_used_goes(trained):
    first, second = (Lineage.open(toy.stored(trained).overlay_folders(number)) for number in (1, 2))
    pool = EnginePool()
    for view in (first.view(EN_DE), first.view(Direction("fr", "de")), second.view(EN_DE)):
        pool.engine(view, "float32")
    [size] = pool.sizes
    small = EnginePool(memory=int(2.7 * size))
    views = {code: second.view(Direction("en", code)) for code in ("de", "fr", "cs")}
    for code in ("de", "fr", "de", "cs"):
        small.engine(views[code], "float32")
    assert [code for code, view in views.items() if small.loaded(view, "float32")] == ["de", "cs"]


def test_with_room_only_adapters_leave_ctranslate2_and_int8_never_does(lineages):
    views = views_of(lineages["exact"])
    for memory, precision in ((10**9, "float32"), (0, "int8")):
        needs = (EngineRequest(view, precision) for view in views)
        pool = EnginePool(memory=memory).with_engines_assigned(needs)
        on_torch = [pool.engine_name(view, precision) == "torch" for view in views]
        assert on_torch == [view.has_adapters for view in views] and any(on_torch)


def test_the_directions_by_priority_meet_every_view(lineages):
    for lineage in lineages.values():
        pairs = itertools.product(lineage.vocabulary.sources, lineage.vocabulary.targets)
        direct = filter(lineage.is_direct, (Direction(a, b) for a, b in pairs if a != b))
        every = {lineage.view(direction).key for direction in direct}
        assert {view.key for view in views_of(lineage)} == every

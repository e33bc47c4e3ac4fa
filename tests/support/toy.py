"""A task that a very small model learns in seconds, and ways to run plans on it."""

import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml

from orchestrator.cluster.gauges import Gauges
from orchestrator.controller.run import run_plan
from orchestrator.episode.runner import InProcessRunner
from orchestrator.plan.loader import load_plan
from orchestrator.store.models import Store

WORDS = {
    "en": "dog cat house water bread child street green small sleeps reads today".split(),
    "de": "Hund Katze Haus Wasser Brot Kind Straße grün klein schläft liest heute".split(),
    "fr": "chien chat maison eau pain enfant rue vert petit dort lit aujourdhui".split(),
    "cs": "pes kočka dům voda chléb dítě ulice zelený malý spí čte dnes".split(),
    "el": "σκύλος γάτα σπίτι νερό ψωμί παιδί δρόμος πράσινο μικρό κοιμάται διαβάζει σήμερα".split(),
}
SIZE = {"encoder_layers": 1, "decoder_layers": 1, "width": 64, "feed_forward": 128, "heads": 4}
MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
# Limits that every version meets, for tests that need versions to have passed.
OPEN_GATE = {"min_bleu": 0, "min_lead": -100, "max_forgetting": 100, "max_general_loss": 100}
OPEN_GATE |= {"max_off_target": 100, "min_intact": 0, "max_looping": 100}


def write_corpus(folder):
    """Sentences that translate word for word, in `folder`/{train,valid,test}.{language}."""
    chance = random.Random(0)
    draws = (tuple(sorted(chance.sample(range(12), chance.randint(4, 6)))) for _ in range(3000))
    rows = list(dict.fromkeys(draws))
    folder.mkdir(parents=True, exist_ok=True)
    for split, part in {"valid": rows[:40], "test": rows[40:60], "train": rows[60:]}.items():
        for code, words in WORDS.items():
            text = "".join(" ".join(words[index] for index in row) + "\n" for row in part)
            (folder / f"{split}.{code}").write_text(text, encoding="utf-8")


def lines(folder, name):
    return (folder / "data" / name).read_text(encoding="utf-8").splitlines()


def corpus(first, second, splits=("train", "valid", "test"), **more):
    return {"languages": [first, second], **{split: f"data/{split}" for split in splits}, **more}


def base(steps=300):
    return {
        "size": SIZE,
        "corpora": [corpus("en", "de"), corpus("en", "fr")],
        "training": {"max_steps": steps, "batch_tokens": 250, "learning_rate": 0.005},
    }


def episode(name, *corpora, steps=120, **more):
    training = {"max_steps": steps, "batch_tokens": 250, "learning_rate": 0.005}
    return {"name": name, "corpora": list(corpora), "training": training, **more}


def write_plan(folder, base, *episodes, **more):
    path = folder / "plan.yaml"
    plan = {"model": "toy", "base": base, "episodes": list(episodes), "gate": OPEN_GATE} | more
    path.write_text(yaml.safe_dump(plan, allow_unicode=True), encoding="utf-8")
    return path


def stored(folder):
    return Store.at(folder / "store").model("toy")


def upload(folder, place):
    for file in filter(Path.is_file, folder.rglob("*")):
        (place / file.relative_to(folder).as_posix()).write(file.read_bytes())


def promote_unchecked(model, number):
    model.move_production(model.promotions(), model.promotions().promoted(number))


def run_here(folder, base, *episodes, model=None, announce=lambda *news: None, **more):
    """Run a plan in this process, without Ray, and return its model."""
    plan = load_plan(write_plan(folder, base, *episodes, **more))
    model = model or stored(folder)
    run_plan(plan, model, InProcessRunner(), announce)
    return model


@contextmanager
def without_ray(plan, watch):
    """Takes the place of `RayRunner` in a command."""
    runner = InProcessRunner()
    runner.gauges = Gauges(plan.model)
    yield runner


def leave_out_ray(monkeypatch):
    for module in ("operations.running", "cluster.runner"):
        monkeypatch.setattr(f"orchestrator.{module}.RayRunner", without_ray)


def leave_out_mlflow(monkeypatch):
    monkeypatch.setattr("orchestrator.operations.recording.record", lambda *_: None)


def command(*arguments):
    return [sys.executable, "-m", "orchestrator", *map(str, arguments)]


def lingraft(*arguments, stdin=None):
    """The real command, in a process of its own."""
    return subprocess.run(
        command(*arguments), input=stdin, capture_output=True, encoding="utf-8", timeout=600
    )


CZECH = episode("czech", corpus("en", "cs"), corpus("de", "cs", ["valid"]))

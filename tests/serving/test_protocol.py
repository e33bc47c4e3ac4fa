"""The endpoint as far as it needs no Ray: its codes for NLLB's languages, and suggestions."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import checkpoints
import pytest
import toy
from fastapi import HTTPException
from pydantic import ValidationError

from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.sources import Location
from orchestrator.languages import Direction
from orchestrator.serving import suggestions
from orchestrator.serving.detection import detect
from orchestrator.serving.live import LiveModel
from orchestrator.serving.metrics import Usage
from orchestrator.serving.protocol import SuggestRequest, TranslateRequest
from orchestrator.serving.service import Service, languages
from orchestrator.store.models import Store

EN_CS = Direction("en", "cs")


def test_a_checkpoints_languages_go_by_the_codes_that_clients_send(fresh):
    checkpoints.save(
        "nllb", fresh / "nllb", *(toy.lines(fresh, f"train.{c}") for c in ("en", "de"))
    )
    service = Service(LiveModel(toy.run_here(fresh, {"pretrained": "nllb"}), None, 10**9))
    served = service.live.current

    def direction(source, target):
        request, usage = TranslateRequest(q="-", source=source, target=target), Usage(1)
        asyncio.run(service.translate(request, usage))
        return usage.direction

    listed = {entry.code: entry for entry in languages(served)}
    assert {"ps", "qu", "ff", "tl", "nb", "zh", "zh-Hant", "ace", "ace-Arab"} <= listed.keys()
    assert listed["ps"].name == "Pashto" and {*listed["en"].targets} == listed.keys() - {"en"}
    lineage = served.translator.lineage
    assert [lineage.source(code) for code in listed] == lineage.languages

    assert {direction("en", code) for code in ("ps", "pbt-Arab", "pbt_Arab")} == {"en-pbt-Arab"}
    assert (direction("zt", "pb"), direction("zh-Hans", "ZT")) == ("zh-Hant-pt", "zh-zh-Hant")
    assert detect(served, "ماشومان نن په باغ کې لوبې کوي او ډېر خوښ دي.").language == "ps"


def test_the_command_that_starts_replicas_imports_no_torch():
    check = "import sys, orchestrator.serving.deployment; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_suggestions_are_a_corpus_as_they_are(tmp_path):
    model = Store.at(tmp_path).model("toy")
    pairs = [(f'"dog" {n},\tcat', f"=pes {n}\u2028kočka\\") for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: suggestions.keep(model, EN_CS, *pair), pairs * 2))
    suggestions.keep(model, EN_CS.reverse, "dům", "house")
    suggestions.keep(model, Direction("en", "de"), "house", "Haus")

    def read(path):
        parts = Location(f"models/toy/{path}", EN_CS, tmp_path).selection().parts
        return sorted(pair for part in parts for pair in part.pairs(Wanted(EN_CS)))

    expected = sorted(tuple(" ".join(side.split()) for side in pair) for pair in pairs)
    assert read("suggestions/en-cs.jsonl") == expected
    assert read("suggestions") == [*expected, ("house", "dům")]


@pytest.mark.parametrize("text", ["\0", "\0pes", "pes\n\0", " \n"])
@pytest.mark.parametrize("side", ["q", "s"])
def test_no_suggestion_can_spoil_the_corpus(side, text):
    fields = {"q": " a dog\nsleeps ", "s": "p", "source": "en", "target": "cs"}
    assert SuggestRequest(**fields).q == fields["q"]
    with pytest.raises(ValidationError):
        SuggestRequest(**fields | {side: text})


def test_suggestions_stop_at_their_limit_and_none_is_lost(bucket, monkeypatch):
    model = Store.at(bucket).model("toy")
    monkeypatch.setattr(suggestions, "MAX_BYTES", 60)
    suggestions.keep(model, EN_CS, "dog", "pes")
    suggestions.keep(model, EN_CS, "cat", "kočka")
    with pytest.raises(HTTPException, match="507"):
        suggestions.keep(model, EN_CS.reverse, "dům", "house")
    assert (model.folder / "suggestions").names() == ["en-cs.jsonl"]
    assert (model.folder / "suggestions" / "en-cs.jsonl").read().count(b"\n") == 2

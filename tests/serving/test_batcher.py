"""The order in which a replica answers, and its loads. No Ray is needed for that."""

import asyncio

import pytest
import toy
from holding import Hold

from orchestrator.engines import ctranslate
from orchestrator.engines.search import Capacity
from orchestrator.engines.translator import Translator
from orchestrator.languages import Direction
from orchestrator.serving import batcher
from orchestrator.serving.live import LiveModel
from orchestrator.text.layer import Text

EN_DE, EN_FR, EN_CS = (Direction("en", code) for code in ("de", "fr", "cs"))


class Replica:
    """Only en-cs, which a new version is tried out with, is loaded at first."""

    def __init__(self, folder, memory=10**9):
        self.served = LiveModel(toy.stored(folder), 2, memory).current
        self.batcher = batcher.Batcher()

    async def ask(self, direction, text="dog cat house water"):
        answer = self.batcher.translate(self.served, direction, [Text(text)], 1)
        [translation] = await asyncio.wait_for(answer, 120)
        return translation.candidates[0]

    async def enqueue(self, *request):
        """While every decoder is held: a request whose sentence is waiting for one."""
        before, task = set(self.batcher._line), asyncio.create_task(self.ask(*request))
        while not any(job not in before and len(job.waiting) == 1 for job in self.batcher._line):
            await asyncio.sleep(0.001)
        return task


def test_a_warm_direction_is_answered_while_a_cold_one_loads(trained, monkeypatch):
    async def scenario():
        replica, load = Replica(trained), Hold(monkeypatch, ctranslate, "open_translator")
        cold = asyncio.gather(replica.ask(EN_DE), replica.ask(EN_DE), replica.ask(EN_FR))
        await load.entered()
        warm = await replica.ask(EN_CS)
        assert warm and not cold.done()
        load.release()
        translate = replica.served.translator.translate
        assert await cold == [
            translate(["dog cat house water"], direction)[0] for direction in (EN_DE, EN_DE, EN_FR)
        ]
        assert len(load.calls) == 2 and replica.batcher.thread not in load.threads

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("seconds", "order"), [(1000, [EN_DE, EN_FR, EN_CS]), (0, [EN_DE, EN_CS, EN_FR])]
)
def test_the_overlay_in_place_goes_first_unless_another_has_waited_too_long(
    trained, monkeypatch, seconds, order
):
    async def scenario():
        replica = Replica(trained)
        await asyncio.gather(*map(replica.ask, order))
        monkeypatch.setattr(batcher, "_OVERTAKING_SECONDS", seconds)
        decoding = Hold(monkeypatch, Translator, "search")
        first = asyncio.create_task(replica.ask(EN_DE))
        await decoding.entered()
        later = [await replica.enqueue(direction) for direction in (EN_CS, EN_FR, EN_CS)]
        decoding.release()
        await asyncio.gather(first, *later)
        assert [view.direction for _, view, _, _ in decoding.calls] == order

    asyncio.run(scenario())


@pytest.mark.parametrize("direction", [EN_DE, Direction("fr", "cs")], ids=["direct", "pivot"])
def test_a_short_request_waits_for_one_batch_of_a_long_one(trained, monkeypatch, direction):
    text = "\n".join(toy.lines(trained, f"train.{direction.source}")[:500])

    async def scenario():
        replica = Replica(trained)
        expected = replica.served.translator.translate([text], direction)
        decoding = Hold(monkeypatch, Translator, "search")
        long = asyncio.create_task(replica.ask(direction, text))
        await decoding.entered()
        short = await replica.enqueue(replica.served.translator.legs(direction)[0].direction)
        decoding.release()
        assert await short and [await long] == expected
        first, second, *rest = (len(sentences) for *_, sentences in decoding.calls)
        assert first < 500 and second == 1 and rest

    asyncio.run(scenario())


def test_one_request_feeds_every_decoder_and_an_engine_with_one_runs_alone(trained, monkeypatch):
    text = "\n".join(list(dict.fromkeys(toy.lines(trained, "train.en")))[:20])

    async def scenario():
        replica = Replica(trained)
        translator = replica.served.translator
        [expected], _ = translator.translate([text], EN_CS), await replica.ask(EN_DE)
        translator.pool.engine(*translator.needs(EN_CS)[0]).capacity = Capacity(2, 16)
        monkeypatch.setattr(batcher, "_OVERTAKING_SECONDS", 0)
        decoding = Hold(monkeypatch, Translator, "search")
        long = asyncio.create_task(replica.ask(EN_CS, text))
        await decoding.entered()
        await decoding.entered()
        other = await replica.enqueue(EN_DE)
        assert [len(sentences) for *_, sentences in decoding.calls] == [8, 8]
        decoding.release()
        assert await other and await long == expected
        assert [view.direction for _, view, _, _ in decoding.calls].index(EN_DE) == 2
        assert decoding.company[2:4] == [0, 0]

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("seconds", "batches"), [(0, [8, 8, 8, 8, 4, 4]), (1000, [8, 8, 4, 4, 4, 4, 4, 4])]
)
def test_batches_are_halved_towards_the_end_and_after_a_short_request_has_waited(
    trained, monkeypatch, seconds, batches
):
    text = "\n".join(list(dict.fromkeys(toy.lines(trained, "train.en")))[:40])

    async def scenario():
        replica = Replica(trained)
        translator, _ = replica.served.translator, await replica.ask(EN_DE)
        translator.pool.engine(*translator.needs(EN_CS)[0]).capacity = Capacity(2, 8)
        monkeypatch.setattr(batcher, "_SHORT_CHARACTERS", 100)
        monkeypatch.setattr(batcher, "_SHORT_TURNS_SECONDS", seconds)
        decoding = Hold(monkeypatch, Translator, "search")
        long = asyncio.create_task(replica.ask(EN_CS, text))
        await decoding.entered()
        await decoding.entered()
        short = await replica.enqueue(EN_DE)
        decoding.release()
        await asyncio.gather(long, short)
        sizes = [len(queries) for _, view, _, queries in decoding.calls if view.direction == EN_CS]
        assert sorted(sizes, reverse=True) == batches

    asyncio.run(scenario())


def test_a_fault_in_a_shared_batch_fails_only_its_own_request(trained, monkeypatch):
    async def scenario():
        replica, search = Replica(trained), Translator.search

        def faulty(translator, view, precision, sentences):
            if max(len(sentence.ids) for sentence in sentences) >= 30:
                raise MemoryError
            return search(translator, view, precision, sentences)

        monkeypatch.setattr(Translator, "search", faulty)
        decoding = Hold(monkeypatch, Translator, "search")
        first = asyncio.create_task(replica.ask(EN_CS))
        await decoding.entered()
        bad, good = await replica.enqueue(EN_CS, "dog cat " * 15), await replica.enqueue(EN_CS)
        decoding.release()
        assert await good == await first
        with pytest.raises(MemoryError):
            await bad
        assert [len(sentences) for *_, sentences in decoding.calls] == [1, 2, 1, 1]

    asyncio.run(scenario())


def test_a_long_request_whose_client_has_gone_is_decoded_no_further(trained, monkeypatch):
    async def scenario():
        replica, decoding = Replica(trained), Hold(monkeypatch, Translator, "search")
        long = asyncio.create_task(replica.ask(EN_CS, "\n".join(toy.lines(trained, "train.en"))))
        await decoding.entered()
        long.cancel()
        await asyncio.wait([long])
        decoding.release()
        await asyncio.to_thread(replica.batcher._request_threads.shutdown)
        assert len(decoding.calls) == 1

    asyncio.run(scenario())


def test_with_no_memory_every_request_is_still_answered_as_with_plenty(trained):
    async def answers(memory):
        replica = Replica(trained, memory)
        return await asyncio.gather(*map(replica.ask, [EN_DE, EN_CS, EN_FR] * 5))

    assert asyncio.run(answers(0)) == asyncio.run(answers(10**9))


def test_a_load_that_fails_or_is_abandoned_harms_no_other_request(trained, monkeypatch):
    async def scenario():
        replica = Replica(trained)
        with monkeypatch.context() as broken:
            broken.setattr(ctranslate, "open_translator", lambda *folder, **options: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                await replica.ask(EN_DE)
        load = Hold(monkeypatch, ctranslate, "open_translator")
        abandoned = asyncio.create_task(replica.ask(EN_FR))
        await load.entered()
        abandoned.cancel()
        waiting = asyncio.create_task(replica.ask(EN_DE))
        assert await replica.ask(EN_CS)
        load.release()
        assert await waiting

    asyncio.run(scenario())

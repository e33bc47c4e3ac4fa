"""Where translated files wait, and the work on an upload. This takes Ray, but not Ray Serve."""

import asyncio

import pytest
import ray
import toy
from endpoint import eventually
from fastapi import HTTPException
from holding import Hold

from orchestrator.engines.translator import Translator
from orchestrator.runtime import ray_session
from orchestrator.serving import downloads, files, shelf
from orchestrator.serving.batcher import QueueFull
from orchestrator.serving.live import LiveModel
from orchestrator.serving.metrics import Usage
from orchestrator.serving.service import Service
from orchestrator.text.rules import NO_RULES


@pytest.fixture(scope="module", autouse=True)
def running_ray():
    with ray_session():
        yield


def test_any_process_finds_a_file_until_it_expires():
    name = downloads.keep("a.de.txt", b"Hund", "ann")
    assert ray.get(ray.remote(downloads.fetch).remote(name)) == ("a.de.txt", b"Hund")

    room = shelf.room("ann")
    assert shelf.put("brief", b"Katze", "ann", seconds=0)
    eventually(lambda: shelf.get("brief") is None)
    assert shelf.room("ann") == room


def test_a_caller_who_has_filled_their_share_leaves_room_for_others():
    content = bytes(shelf.room("ann") - 100)
    name = downloads.keep("a.de.txt", content, "ann")
    with pytest.raises(HTTPException, match="429"):
        downloads.keep("b.de.txt", b"Hund", "ann")
    assert downloads.fetch(downloads.keep("c.de.txt", b"Maus", "bob"))[1] == b"Maus"
    assert shelf.room("bob") > shelf.MAX_BYTES / 5
    downloads.discard(name)
    assert shelf.room("ann") > len(content) * 0.99


def test_an_upload_that_is_given_up_stops_and_only_then_frees_its_place(trained, monkeypatch):
    service = Service(LiveModel(toy.stored(trained), 2, 10**9))
    file_service, content = files.FileService(service), (trained / "data/train.en").read_bytes()
    monkeypatch.setattr(files, "MAX_AT_ONCE_A_CALLER", 1)

    def start(content):
        upload = files.Upload("a.txt", content, "en", "cs", NO_RULES, "ann")
        return file_service.start(service.live.current, upload, Usage(2))

    async def scenario():
        decoding = Hold(monkeypatch, Translator, "search")
        job = await start(content)
        await decoding.entered()
        job.cancel()
        with pytest.raises(QueueFull):
            await start(b"dog")
        decoding.release()
        async with asyncio.timeout(120):
            while file_service._callers:
                await asyncio.sleep(0.01)
        assert len(decoding.calls) == 1
        assert (await (await start(b"dog"))).file_name == "a.cs.txt"

    asyncio.run(scenario())


def test_a_file_outlives_the_process_that_kept_the_first_one():
    shelf.room("ann")
    ray.kill(ray.get_actor("shelf", "lingraft"))  # its files are lost, but not the service
    assert eventually(lambda: not ray.util.list_named_actors(all_namespaces=True))

    keep_and_exit = ray.remote(max_calls=1)(downloads.keep)
    name = ray.get(keep_and_exit.remote("a-b.de.txt", content := b"Hund" * 2_500_000, "ann"))
    assert downloads.fetch(name) == ("a-b.de.txt", content)

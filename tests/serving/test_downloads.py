"""Where translated files wait."""

import pytest
import ray
from endpoint import eventually
from fastapi import HTTPException

from orchestrator.runtime import ray_session
from orchestrator.serving import downloads


def test_any_process_finds_a_file_until_it_expires(monkeypatch):
    with ray_session():
        name = downloads.keep("a.de.txt", b"Hund")
        assert ray.get(ray.remote(downloads.fetch).remote(name)) == ("a.de.txt", b"Hund")

        monkeypatch.setattr(downloads, "KEPT_SECONDS", 0)
        expired = downloads.keep("b.de.txt", b"Katze")
        with pytest.raises(HTTPException, match="404"):
            downloads.fetch(expired)
        assert downloads.free_bytes() == downloads.MAX_BYTES - len(b"Hund")


def test_a_file_outlives_the_process_that_kept_the_first_one():
    with ray_session():
        keep_and_exit = ray.remote(max_calls=1)(downloads.keep)
        name = ray.get(keep_and_exit.remote("a-b.de.txt", content := b"Hund" * 2_500_000))
        assert downloads.fetch(name) == ("a-b.de.txt", content)

        ray.kill(ray.get_actor("downloads", "lingraft"))  # its files are lost, but not the service
        assert eventually(lambda: not ray.util.list_named_actors(all_namespaces=True))
        assert downloads.fetch(downloads.keep("c.de.txt", b"Maus"))[1] == b"Maus"

"""Where translated files wait."""

import pytest
import ray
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
        assert downloads.sweep() == downloads.MAX_BYTES - len(b"Hund")

"""A corpus on a web server that changes, loses it, or goes away."""

import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.corpora.corpus import Corpus, locations
from orchestrator.plan.corpora import CorpusSpec


class OneFile(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.content
        self.send_response(200 if content else 404)
        if self.server.has_etag:
            self.send_header("ETag", f'"{zlib.crc32(content)}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture(params=[True, False], ids=["with ETag", "without"])
def server(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), OneFile) as server:
        server.content, server.has_etag = b"dog\tpes\n", request.param
        url = f"http://127.0.0.1:{server.server_port}/a.tsv"
        server.spec = CorpusSpec(languages=("en", "cs"), valid=url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_change_is_noticed(server, tmp_path):
    split = locations(server.spec, tmp_path)["valid"]
    sources = split.identify()
    assert split.still_is(sources)
    server.content = b"dog\tpsi\n"
    assert split.files()[0].read_bytes() == b"dog\tpes\n"  # not between two passes
    assert not split.still_is(sources)
    server.content = b"cat\tkocour\n"
    assert Corpus(server.spec, tmp_path).held_out["valid"] == [("cat", "kocour")]


@pytest.mark.parametrize("answer", [b"", b"<!DOCTYPE html><p>Log in", None])
def test_a_file_that_is_gone_has_not_changed(server, tmp_path, monkeypatch, caplog, answer):
    split = locations(server.spec, tmp_path)["valid"]
    sources = split.identify()
    server.content = answer
    if answer is None:
        server.shutdown()
        server.server_close()
    assert Corpus(server.spec, tmp_path).held_out["valid"] == [("dog", "pes")]
    assert "its earlier download is used" in caplog.text
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    assert split.still_is(sources)


def test_an_etag_spares_another_machine_the_download(server, tmp_path, monkeypatch):
    split = locations(server.spec, tmp_path)["valid"]
    sources = split.identify()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "another machine"))
    assert split.still_is(sources) and cache.exists() != server.has_etag

"""What the hub says of a checkpoint, from a server on loopback that answers as the hub does."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import causal_checkpoints
import pytest
import toy

COMMIT, TOKEN = "0123456789" * 4, "hf_of_the_test"
# The worker has neither the user's variable nor the weights.
_IMPORT = """
import os, pathlib
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.plan.entry import Base
opened = PretrainedModel.open(Base(pretrained="maker/gated"), pathlib.Path())
del os.environ["HF_TOKEN"]
print(opened.revision, len(opened.load()[1]) > 0, opened)
"""


@pytest.fixture
def hub(tmp_path):
    """The environment in which `maker/gated` is a gated model."""
    causal_checkpoints.save("llama", folder := tmp_path / "published")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file, content = folder / self.path.rpartition("/")[2], b""
            headers = {"X-Repo-Commit": COMMIT}
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, headers = 401, {"X-Error-Code": "GatedRepo"}
            elif "/resolve/" in self.path and file.is_file():
                status, content = 200, file.read_bytes()
                headers["ETag"] = hashlib.sha256(content).hexdigest()
            else:
                status, headers["X-Error-Code"] = 404, "EntryNotFound"
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        yield others | settings | {"HF_HOME": str(tmp_path / "cache")}
        server.shutdown()


def test_a_gated_model_names_the_remedy(hub, tmp_path):
    plan = toy.write_plan(tmp_path, {"pretrained": "maker/gated"})
    command = toy.command("check", plan, "--store", tmp_path / "store")
    done = subprocess.run(command, env=hub, capture_output=True, text=True)
    assert done.returncode == 2 and "it is gated" in done.stderr and "HF_TOKEN" in done.stderr


def test_the_commit_is_recorded_and_the_token_goes_to_the_worker(hub):
    command = [sys.executable, "-c", _IMPORT]
    done = subprocess.run(command, env=hub | {"HF_TOKEN": TOKEN}, capture_output=True, text=True)
    assert done.stdout.startswith(f"{COMMIT} True"), done.stderr
    assert TOKEN not in done.stdout

"""`lingraft serve` on loopback, and its clients."""

import http.client
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial

import torch

from orchestrator.languages import Direction
from races.workload import Workload, command

_PER_REQUEST = 128
_CLIENTS = 4


@dataclass(frozen=True)
class Endpoint:
    pid: int
    port: int

    def post(self, direction: Direction, texts: Sequence[str]) -> list[str]:
        body = json.dumps({"q": texts, **direction._asdict()})
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            return list(json.load(connection.getresponse())["translatedText"])

    def translate(self, direction: Direction, texts: Sequence[str]) -> list[str]:
        """In bulk: a few clients, with large requests."""
        requests = (texts[n : n + _PER_REQUEST] for n in range(0, len(texts), _PER_REQUEST))
        with ThreadPoolExecutor(_CLIENTS) as clients:
            answers = clients.map(partial(self.post, direction), requests)
            return [text for answer in answers for text in answer]


def served(workload: Workload, label: str, *options: object) -> AbstractContextManager[Endpoint]:
    serve = command("serve", label, "--port", 0, "--store", workload.store, *options)
    return started(serve + ["--gpus", "1"] * torch.cuda.is_available())


@contextmanager
def started(server_command: list[str]) -> Iterator[Endpoint]:
    """A server whose first line gives its address."""
    with subprocess.Popen(server_command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            [port] = re.findall(r"http://127\.0\.0\.1:(\d+)", server.stdout.readline())
            yield Endpoint(server.pid, int(port))
        finally:
            server.terminate()

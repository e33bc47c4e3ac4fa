"""A real `lingraft serve` on loopback, and requests to it."""

import json
import os
import random
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import requests
import toy

KEY, OTHER_KEY, RAY_TOKEN = "first-key", "second", "0123456789abcdef" * 4


@dataclass
class Server:
    folder: object
    pid: int
    url: str
    metrics_url: str

    def ask(self, path, body=None, headers=()):
        """The status, the parsed answer and the version header."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json"} | dict(headers)
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers), timeout=120
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response), response.headers["X-Lingraft-Version"]

    def translate(self, q, source="en", target="de", **more):
        request = {"q": q, "source": source, "target": target, "api_key": KEY}
        status, answer, _ = self.ask("/translate", request | more)
        assert status == 200, answer
        return answer

    def upload(self, name, content, **changed):
        fields = {"source": "en", "target": "de", "api_key": KEY} | changed
        return requests.post(f"{self.url}/translate_file", fields, files={"file": (name, content)})

    def metrics(self):
        request = urllib.request.Request(
            self.metrics_url, headers={"Authorization": f"Bearer {RAY_TOKEN}"}
        )
        with urllib.request.urlopen(request, timeout=30) as response:
            return response.read().decode()


def free_ports(count):
    """Above Ray's workers' ports, and below those that the kernel hands out by itself.

    Any new connection may take one of the latter before a slow server has bound it.
    """
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(20_000, 32_768)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


@contextmanager
def serve(folder, *arguments):
    [metrics_port] = free_ports(1)
    options = ["--port", 0, "--max-replicas", 2, "--metrics-port", metrics_port]
    command = toy.command("serve", *arguments, *options, "--store", folder / "store")
    environment = os.environ | {
        "LINGRAFT_API_KEYS": f"{KEY}, {OTHER_KEY}",
        "RAY_AUTH_TOKEN": RAY_TOKEN,
    }
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            yield Server(folder, process.pid, url, f"http://127.0.0.1:{metrics_port}/metrics")
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(120)
    assert process.returncode == 0


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result

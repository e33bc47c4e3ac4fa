"""How long an endpoint on this machine takes to refuse a request of 10 MB, upload included.

    python benchmarks/refusal.py PORT

Start the endpoint first, with `lingraft serve MODEL --port PORT`.
"""

import http.client
import json
import statistics
import sys
import time
from contextlib import closing

_BODY = json.dumps({"q": "dog " * 2_500_000, "source": "en", "target": "de"}).encode()
_REQUESTS = 20


def seconds_to_refuse(port: int) -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        start = time.perf_counter()
        connection.request("POST", "/translate", _BODY, {"Content-Type": "application/json"})
        status = connection.getresponse().status
        seconds = time.perf_counter() - start
    if status != http.HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        raise SystemExit(f"The endpoint answered {status}, not 413.")
    return seconds


def main(port: int) -> None:
    times = [seconds_to_refuse(port) for _ in range(_REQUESTS)]
    print(f"median {statistics.median(times):.3f} s, slowest {max(times):.3f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]))

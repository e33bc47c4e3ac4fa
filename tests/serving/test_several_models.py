"""Several models on one Ray, each under its own route."""

import re
import shutil
from dataclasses import replace

import endpoint
import pytest
import requests
import servers
import toy

from orchestrator.runtime import ray_session
from orchestrator.serving.deployment import deploy
from orchestrator.serving.options import Options
from orchestrator.store.models import Store

EN_CS = {"source": "en", "target": "cs"}


@pytest.fixture
def store(project):
    """`toy` has Czech, and `plain` is at the version before it."""
    store = Store.at(project / "store")
    shutil.copytree(project / "store/models/toy", project / "store/models/plain")
    toy.promote_unchecked(store.model("plain"), 1)
    return store


def under(server, name):
    return replace(server, url=f"{server.url}/models/{name}")


def test_serve_gives_each_model_its_route(project, store):
    with endpoint.serve(project, "toy", "plain") as server:
        for name, version in (("toy", 2), ("plain", 1)):
            answer = under(server, name).translate("dog")
            assert (answer["model"], answer["version"]) == (name, version)
            assert under(server, name).ask("/translate", {"q": "dog"} | EN_CS)[0] == 403
        assert under(server, "toy").translate("dog", **EN_CS)["translatedText"]
        suggestion = {"q": "dog", "s": "pes", "api_key": endpoint.KEY} | EN_CS
        assert under(server, "toy").ask("/suggest", suggestion)[0] == 403
        assert not under(server, "toy").ask("/frontend/settings")[1]["suggestions"]
        assert re.findall('href="(.*?)"', requests.get(server.url).text) == [
            "./models/toy/",
            "./models/plain/",
        ]
        status, answer, _ = server.ask("/translate", {"q": "dog", "api_key": endpoint.KEY} | EN_CS)
        assert status == 404 and "/models/toy or /models/plain" in answer["error"]
        for name in ("toy", "plain"):
            assert list(under(server, name).ask("/v2/usage")[1]) == ["message"]
            script = re.search('src="(.*?)"', requests.get(f"{under(server, name).url}/docs").text)
            assert requests.get(server.url + script[1]).ok
        counted = r'lingraft_requests_total\{[^}]*model="plain"'
        assert endpoint.eventually(lambda: re.search(counted, server.metrics()))


def test_a_second_model_joins_the_one_that_a_cluster_serves(project, store):
    [port] = servers.free_ports(1)
    server, options = (
        endpoint.Server(project, None, f"http://127.0.0.1:{port}", None),
        Options(port=port),
    )
    with ray_session():
        urls = [deploy(store.model(name), options) for name in ("toy", "plain", "toy", "plain")]
        assert urls == [server.url, under(server, "plain").url] * 2
        answering = (server, under(server, "toy"), under(server, "plain"))
        assert [one.translate("dog")["model"] for one in answering] == ["toy", "toy", "plain"]
        for one in answering:
            assert requests.get(one.url).url == f"{one.url}/"  # or the page's links would miss
            form, file = {"source": "en", "target": "de"}, {"file": ("a.txt", "dog")}
            answer = requests.post(f"{one.url}/translate_file", form, files=file).json()
            assert answer["translatedFileUrl"].startswith(f"{one.url}/download_file/")
            assert requests.get(answer["translatedFileUrl"]).ok


def test_a_model_named_twice_is_refused(project):
    done = toy.lingraft("serve", "toy@1", "toy@2", "--store", project / "store")
    assert done.returncode and "named twice" in done.stderr

"""The `demo` command: the whole job on generated phrases."""

import json
import shlex
import urllib.request
from pathlib import Path

from orchestrator.cli.console import out
from orchestrator.cli.status import print_table
from orchestrator.cli.terminal import Terminal, resumable
from orchestrator.cli.tracking import show_runs
from orchestrator.demo.project import MODEL, write_project
from orchestrator.operations.running import run
from orchestrator.runtime import ray_session
from orchestrator.serving.deployment import serving
from orchestrator.serving.options import Options
from orchestrator.store.models import DEFAULT_STORE, Store


def run_demo(store: Store) -> None:
    out.print(
        "The demo trains on English, German and French, then adds Romanian and Tamil.\n"
        "Its phrases are generated from templates over the CLDR data in Babel. They show the\n"
        "machinery at work; scores on real text are far lower.\n"
    )
    plan, unseen = write_project((store.path or Path(DEFAULT_STORE).resolve()) / "demo")
    with ray_session():
        with resumable():
            run(plan, store, Terminal())
        with serving([(store.model(MODEL), None)], Options()) as url:
            rows = [
                [f"{source}-{target}", phrase[source], _ask(url, phrase[source], source, target)]
                for phrase, (source, target) in zip(
                    unseen, [("en", "de"), ("en", "ro"), ("en", "ta"), ("ta", "en")], strict=False
                )
            ]
            title = f"POST {url}/translate, with phrases that training never saw"
            print_table(title, ["direction", "request", "answer"], rows)

    show_runs(store.model(MODEL))
    where = shlex.quote(str(store.root))
    out.print(
        "Serve the model again:\n"
        f"  lingraft serve {MODEL} --store {where}\n"
        f"Go on with your own data: copy {plan}, put in your files, and then\n"
        "  lingraft check plan.yaml && lingraft run plan.yaml"
    )


def _ask(url: str, text: str, source: str, target: str) -> str:
    body = json.dumps({"q": text, "source": source, "target": target}).encode()
    request = urllib.request.Request(f"{url}/translate", body, {"Content-Type": "application/json"})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request, timeout=60) as response:
        return str(json.load(response)["translatedText"])

"""Runs the code of exported model cards, in a process without Lingraft."""

import json
import re
import subprocess
import sys

WITHOUT_LINGRAFT = """
import json, sys
results = []
for code, texts in json.load(sys.stdin):
    exec(code, scope := {})
    results.append([[scope["translate"](text, beam) for text in texts] for beam in (1, 4)])
assert not any(name.startswith("orchestrator") for name in sys.modules)
print(json.dumps(results))
"""


def run_cards(jobs):
    """For each (folder, texts), what the model card's code makes of them with beam 1 and 4."""
    cards = [((folder / "README.md").read_text("utf-8"), texts) for folder, texts in jobs]
    work = [(re.search(r"(?s)```python\n(.*?)```", card)[1], texts) for card, texts in cards]
    done = subprocess.run(
        [sys.executable, "-I", "-c", WITHOUT_LINGRAFT],
        input=json.dumps(work),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)

"""Temporary folders in a store."""

import subprocess
import sys

from orchestrator.store.files import scratch_folder

KILLED = """
import os, pathlib, sys
from orchestrator.store.files import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "pairs").write_text("A customer's sentence")
    os._exit(9)
"""


def test_a_killed_process_leaves_its_scratch_folder_only_until_the_next_is_made(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False).returncode == 9
    [abandoned] = tmp_path.iterdir()
    with scratch_folder(tmp_path):
        assert not abandoned.exists()
    assert not list(tmp_path.iterdir())


def test_a_scratch_folder_that_is_in_use_stays(tmp_path):
    with scratch_folder(tmp_path) as first:
        (first / "pairs").write_text("kept")
        with scratch_folder(tmp_path):
            assert (first / "pairs").read_text() == "kept"

"""Files far past a limit are refused by a process that has little memory and time."""

import gzip
import subprocess
import sys

from orchestrator.corpora.readers import Wanted, read_pairs

READ = """
import resource, sys
from pathlib import Path
from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.errors import InputError

resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for names in sys.argv[1:]:
    try:
        files = [Path(f"{name}.gz") for name in names.split()]
        sum(1 for _ in read_pairs(files, Wanted(("en", "cs"))))
    except InputError as error:
        print(error)
"""
TOO_LONG = "line 2: over 10,000,000 bytes long"
BLANK = "over 50,000,000 bytes of blank lines follow"
CASES = [
    ("a.tsv", b"a\tb\n", b"x", TOO_LONG),
    ("a.csv", b"a,b\n", b"x", TOO_LONG),
    ("a.jsonl", b'{"en": "a", "cs": "b"}\n', b"x", TOO_LONG),
    ("a.en a.cs", b"a\n", b"x", TOO_LONG),
    ("blank.tsv", b"a\tb\n", b"\n", BLANK),
    ("blank.csv", b"a,b\n", b",\r\n", BLANK),
    ("blank.en blank.cs", b"a\n", b"\n", BLANK),
    ("a.po", b"", b"#\n", "has over 100,000,000 bytes"),
    ("a.mo", b"", b"\0", "has over 100,000,000 bytes"),
    ("a.tmx", b"<tmx>", b"<x/>", "1,000,000 tags follow"),
    ("a.xlf", b"<xliff>", b"x", "over 100,000,000 bytes"),
]


def test_three_gigabytes_of_nothing(tmp_path):
    for names, start, filler, _ in CASES:
        megabyte = gzip.compress(filler * (1_000_000 // len(filler)))
        for name in names.split():
            (tmp_path / f"{name}.gz").write_bytes(gzip.compress(start) + megabyte * 3000)
    command = [sys.executable, "-c", READ, *(names for names, *_ in CASES)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (names, *_, message), said in zip(CASES, done.stdout.splitlines(), strict=True):
        assert said.startswith(names.split()[0]) and message in said


def test_a_spreadsheets_empty_rows_and_an_embedded_document_are_within_the_limits(tmp_path):
    (table := tmp_path / "a.csv").write_text("dog,pes\n" + ",\n" * 100_000 + "cat,kočka\n", "utf-8")
    (job := tmp_path / "a.sdlxliff").write_text(
        '<xliff version="1.2"><file source-language="en" target-language="cs"><header><reference>'
        f"<internal-file>{'A' * 12_000_000}</internal-file></reference></header><body><trans-unit>"
        "<source>dog</source><target>pes</target></trans-unit></body></file></xliff>"
    )
    assert list(read_pairs([table], Wanted(("en", "cs")))) == [("dog", "pes"), ("cat", "kočka")]
    assert list(read_pairs([job], Wanted(("en", "cs")))) == [("dog", "pes")]

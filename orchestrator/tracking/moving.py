"""Keeps the artifacts of MLflow's SQLite database within reach when a store is moved or copied.

MLflow records absolute locations and has no call that changes them, so this edits its tables.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from orchestrator.errors import LingraftError
from orchestrator.store.path import StorePath

_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def follow_move(database: Path, artifacts: StorePath) -> None:
    """Point each experiment whose folder is now below `artifacts` at that folder."""
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            _relocate(connection, artifacts)
    except sqlite3.OperationalError as error:
        raise LingraftError(
            f"cannot update the artifacts' locations in {database}: {error}; if MLflow's tables "
            "have changed, install the version in constraints.txt"
        ) from error


def _relocate(connection: sqlite3.Connection, artifacts: StorePath) -> None:
    for (old,) in connection.execute("SELECT artifact_location FROM experiments").fetchall():
        above, _, name = (old or "").rpartition("/")
        new = artifacts / name
        if above.endswith(f"/{artifacts.name}") and old != new.uri and new.names():
            for table, column in _LOCATIONS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": new.uri},
                )

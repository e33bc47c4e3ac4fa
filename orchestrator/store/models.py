"""The versions of a model, and which of them is in production."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from orchestrator.errors import InputError, LingraftError
from orchestrator.store.files import building, checksums, sha256
from orchestrator.store.records import Production, Verdict, Version
from orchestrator.store.stages import Stages

DEFAULT_STORE = "lingraft-store"


@dataclass(frozen=True)
class Store:
    """A folder of models. Nothing is created until something is written."""

    root: Path

    @classmethod
    def at(cls, location: str | Path | None = None) -> "Store":
        location = location or os.environ.get("LINGRAFT_STORE") or DEFAULT_STORE
        if "://" in str(location):
            raise InputError(f"the store must be a folder in this release, not {location}")
        root = Path(location).expanduser().resolve()
        if root.is_file():
            raise InputError(f"the store {root} is a file; name a folder")
        return cls(root)

    def model(self, name: str) -> "StoredModel":
        return StoredModel(self, name)

    def find(self, reference: str) -> tuple["StoredModel", int | None]:
        """The existing model that `name` or `name@3` refers to, and the number if there is one."""
        match = re.fullmatch(r"([^@]+)(?:@([0-9]{1,9}))?", reference)
        if not match:
            raise InputError(f"{reference!r} is not a model; write a name, or name@3")
        names = sorted({path.parts[-3] for path in self.root.glob("models/*/versions/[0-9]*")})
        if match[1] not in names:
            remedy = f"it has {', '.join(names)}" if names else "run a plan, or set --store"
            raise InputError(f"no model {match[1]!r} in the store {self.root}; {remedy}")
        model = self.model(match[1])
        number = int(match[2]) if match[2] else None
        if number is not None and number not in (numbers := model.numbers()):
            raise InputError(f"{model.name} has no version {number}; its newest is {numbers[-1]}")
        return model, number


@dataclass(frozen=True)
class StoredModel:
    """One model in a store. Versions are written once and never changed."""

    store: Store
    name: str

    @property
    def folder(self) -> Path:
        return self.store.root / "models" / self.name

    @property
    def stages(self) -> Stages:
        return Stages(self.folder / "stages")

    def label(self, number: int) -> str:
        return f"{self.name}@{number}"

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("versions/[0-9]*"))

    def version_folder(self, number: int) -> Path:
        return self.folder / "versions" / str(number)

    def version(self, number: int) -> Version:
        return Version.read(self.version_folder(number) / "version.json")

    def versions(self) -> list[Version]:
        return [self.version(number) for number in self.numbers()]

    def lineage(self, number: int) -> list[Path]:
        """The folders of a version's ancestors and its own, the base first, checked for damage."""
        version, folder = self.version(number), self.version_folder(number)
        for name, expected in version.files.items():
            if not (folder / name).is_file() or sha256(folder / name) != expected:
                raise LingraftError(
                    f"{folder / name} is missing or damaged; restore it from a copy"
                )
        return [folder] if version.parent is None else [*self.lineage(version.parent), folder]

    def next_number(self) -> int:
        return max(self.numbers(), default=0) + 1

    def add(self, version: Version, files: Iterable[Path]) -> Version:
        """Store copies of `files` under a manifest that lists them."""
        with building(self.version_folder(version.version)) as draft:
            size = sum(shutil.copyfile(file, draft / file.name).stat().st_size for file in files)
            version = version.changed(files=checksums(draft), added_bytes=size)
            version.write(draft / "version.json")
        return version

    def verdict(self, number: int) -> Verdict | None:
        path = self._verdict_file(number)
        return Verdict.read(path) if path.exists() else None

    def gate(self, number: int) -> Literal["pending", "passed", "refused"]:
        verdict = self.verdict(number)
        return "pending" if verdict is None else "passed" if verdict.passed else "refused"

    def set_verdict(self, number: int, verdict: Verdict) -> None:
        if verdict != self.verdict(number):
            verdict.write(self._verdict_file(number))

    def promotions(self) -> Production:
        path = self._production_file
        return Production.read(path) if path.exists() else Production()

    def production(self) -> int | None:
        stack = self.promotions().stack
        return stack[-1] if stack else None

    def resolve(self, number: int | None) -> int:
        """`number`, or else the version in production."""
        if (resolved := number or self.production()) is None:
            raise InputError(
                f"no version of {self.name} is in production; "
                f"name one, as in {self.label(self.numbers()[-1])}"
            )
        return resolved

    def promote(self, number: int) -> None:
        with FileLock(self.folder / "production.lock"):
            state = self.promotions()
            if state.stack[-1:] != [number]:
                newest = max(state.newest_promoted, number)
                promoted = Production(stack=[*state.stack, number], newest_promoted=newest)
                promoted.write(self._production_file)

    def roll_back(self) -> int:
        """Undo the latest promotion and return the version that is in production again."""
        with FileLock(self.folder / "production.lock"):
            state = self.promotions()
            if len(state.stack) < 2:
                raise InputError(f"{self.name} has no earlier production version to go back to")
            state.changed(stack=state.stack[:-1]).write(self._production_file)
            return state.stack[-2]

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Be the only run of this model. The claim ends with the process that holds it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / "run.lock").acquire(blocking=False)
        except Timeout:
            raise LingraftError(f"another run is working on {self.name}; wait for it") from None
        with held:
            for abandoned in self.folder.glob("*/.draft-*/"):
                shutil.rmtree(abandoned)
            yield

    @property
    def _production_file(self) -> Path:
        return self.folder / "production.json"

    def _verdict_file(self, number: int) -> Path:
        return self.folder / "verdicts" / f"{number}.json"

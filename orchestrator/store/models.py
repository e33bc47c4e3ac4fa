"""The versions of a model, and which of them is in production."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from orchestrator.errors import InputError, LingraftError
from orchestrator.store.disk import OnDisk
from orchestrator.store.files import DRAFT, checksums, expand_home, link_or_copy
from orchestrator.store.path import Damaged, Locked, StorePath
from orchestrator.store.promotions import Production
from orchestrator.store.records import (
    KeptPlan,
    MemoryFile,
    Removals,
    Retest,
    Terminology,
    Verdict,
    Version,
)
from orchestrator.store.stages import VERSIONS, Stage, Stages
from orchestrator.store.standing import Standing
from orchestrator.store.upgrade import upgraded_manifest

DEFAULT_STORE = "lingraft-store"
MANIFEST = "version.json"


@dataclass(frozen=True)
class Store:
    """A folder of models, on a disk or on S3. Nothing is created until something is written."""

    root: StorePath

    @classmethod
    def at(cls, location: str | Path | None = None) -> "Store":
        location = str(location or os.environ.get("LINGRAFT_STORE") or DEFAULT_STORE)
        if location.startswith("s3://"):
            from orchestrator.store.bucket import InBucket  # imports boto3

            return cls(InBucket.at(location))
        if "://" in location:
            raise InputError(f"a store is a folder or s3://bucket/folder, not {location}")
        root = expand_home(location).resolve()
        if root.is_file():
            raise InputError(f"the store {root} is a file; name a folder")
        return cls(OnDisk(root))

    @property
    def path(self) -> Path | None:
        """Where the store lies, if it is on a disk."""
        return self.root.path if isinstance(self.root, OnDisk) else None

    @property
    def as_option(self) -> str:
        """What a suggested command needs at its end to find this store."""
        return "" if self == Store.at() else f" --store {shlex.quote(str(self.root))}"

    def models(self) -> list["StoredModel"]:
        """All models, also those that have no version yet."""
        return [self.model(name) for name in (self.root / "models").names() if name[0] != "."]

    def model(self, name: str) -> "StoredModel":
        return StoredModel(self, name)

    def find(self, reference: str) -> tuple["StoredModel", int | None]:
        """The existing model that `name` or `name@3` refers to, and the number if there is one."""
        match = re.fullmatch(r"([^@]+)(?:@([0-9]{1,9}))?", reference)
        if not match:
            raise InputError(f"{reference!r} is not a model; write a name, or name@3")
        names = [model.name for model in self.models() if model.numbers()]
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
    """One model in a store. Versions are written once, and only `rewrite` changes one."""

    store: Store
    name: str

    @property
    def folder(self) -> StorePath:
        return self.store.root / "models" / self.name

    @property
    def stages(self) -> Stages:
        return Stages(self.folder / "stages")

    @property
    def checkpoints(self) -> StorePath:
        return self.folder / "checkpoints"

    @property
    def retests(self) -> StorePath:
        return self.folder / "retests"

    @property
    def suggestions(self) -> StorePath:
        return self.folder / "suggestions"

    @property
    def lock_file(self) -> StorePath:
        return self.folder / "run.lock"

    def label(self, number: int) -> str:
        return f"{self.name}@{number}"

    def numbers(self) -> list[int]:
        begun = [int(name) for name in (self.folder / VERSIONS).names() if name.isdecimal()]
        deleted = self.removals().versions
        return sorted(n for n in begun if n not in deleted and self._path(n).is_built(MANIFEST))

    def version(self, number: int) -> Version:
        """A version, with its scores on the test text that its plan gave last."""
        version, retest = self.manifest(number), self.retest(number)
        return version.changed(assessment=retest.assessment) if retest else version

    def manifest(self, number: int) -> Version:
        """The version as it was stored."""
        upgrade = partial(upgraded_manifest, manifest_of=self.manifest)
        return Version.read(self._path(number) / MANIFEST, upgrade)

    def retest(self, number: int) -> Retest | None:
        return Retest.find(self.retest_file(number))

    def set_retest(self, number: int, retest: Retest) -> None:
        retest.write(self.retest_file(number))

    def kept_plan(self, number: int) -> KeptPlan | None:
        """The plan of a version. One that an earlier release made has none until its plan runs."""
        return KeptPlan.find(self.plan_file(self.ancestry(number)[-1].version))

    def versions(self) -> list[Version]:
        return [self.version(number) for number in self.numbers()]

    def ancestry(self, number: int | None) -> list[Version]:
        """The versions whose overlays it has, the base first. `remember` makes none of them."""
        if number is None:
            return []
        version = self.version(number)
        ancestors = self.ancestry(version.parent)
        return [*ancestors, version] if version.has_overlay else ancestors

    def parts(self, number: int) -> list[Version]:
        """The versions whose files it needs, oldest first."""
        numbers = {number, *(version.version for version in self.ancestry(number))}
        numbers |= {file.version for file in self.memory(number)}
        return list(map(self.version, sorted(numbers)))

    def memory(self, number: int | None) -> list[MemoryFile]:
        return self.manifest(number).memory if number else []

    def remembered(self, number: int | None) -> list[MemoryFile]:
        """The part of a version's memory that came from `remember`."""
        return [file for file in self.memory(number) if not file.episode]

    def memory_path(self, file: MemoryFile) -> Path:
        return self.version_folder(file.version, file.name) / file.name

    def built_on(self, version: Version) -> list[Version]:
        """The ancestors whose overlays a version's own was trained on top of, the base first."""
        return [v for v in self.ancestry(version.parent) if v.episode in version.built_on]

    def data_stage(self, version: Version) -> Stage | None:
        """The stage with the tokens that a version trained on, if the store still has it."""
        stage = Stage(self.stages.folder / version.data_stage) if version.data_stage else None
        return stage if stage and stage.exists() else None

    def terminology(self, number: int | None) -> Terminology:
        """The terminology of a version together with its ancestors'."""
        whole = Terminology()
        for version in self.ancestry(number):
            whole = version.terminology.over(whole)
        return whole

    def version_folder(self, number: int, *only: str) -> Path:
        """A local folder with a version's files, or `only` some, checked for damage."""
        version, folder = self.manifest(number), self._path(number)
        files = {name: version.files[name] for name in only or version.files}
        try:
            return folder.fetch(files)
        except Damaged:  # unless `rewrite` was interrupted, and left a file as it was
            for name in files.keys() & version.earlier_checksums.keys():
                found = hashlib.sha256((folder / name).read() or b"").hexdigest()
                if found in version.earlier_checksums[name]:
                    files[name] = found
            return folder.fetch(files)

    def overlay_folders(self, number: int | None) -> list[Path]:
        return [self.version_folder(version.version) for version in self.ancestry(number)]

    def next_number(self) -> int:
        return max([*self.numbers(), *self.removals().versions], default=0) + 1

    def add(self, version: Version, files: Iterable[Path]) -> Version:
        """Store `files`, which must never change, under a manifest that lists them."""
        with self._path(version.version).building(MANIFEST) as draft:
            size = sum(link_or_copy(file, draft / file.name).stat().st_size for file in files)
            version = version.changed(files=checksums(draft), added_bytes=size)
            version.write(draft / MANIFEST)
        return version

    def rewrite(self, version: Version, contents: Mapping[str, bytes]) -> None:
        """Replace a version's manifest and some files. It stays readable at every moment."""
        files, earlier = dict(version.files), dict(version.earlier_checksums)
        for name, content in contents.items():
            earlier[name] = [*earlier.get(name, []), files[name]]
            files[name] = hashlib.sha256(content).hexdigest()
        folder = self._path(version.version)
        version.changed(files=files, earlier_checksums=earlier).write(folder / MANIFEST)
        for name, content in contents.items():
            (folder / name).overwrite(content)

    def removals(self) -> Removals:
        return Removals.find(self._removals_file) or Removals()

    def note_removed(self, episodes: Iterable[Version]) -> None:
        removals = self.removals()
        listed = {*removals.episodes, *(version.known_recipe for version in episodes)}
        removals.changed(episodes=sorted(listed)).write(self._removals_file)

    def delete(self, number: int) -> None:
        """Delete a version that nothing needs. It is gone with the first write."""
        removals = self.removals()
        deleted = removals.versions | {number: self.manifest(number).identity}
        removals.changed(versions=deleted).write(self._removals_file)
        self._clear_deleted()

    def verdict(self, number: int) -> Verdict | None:
        return Verdict.find(self.verdict_file(number))

    def standing(self, number: int, promotions: Production | None = None) -> Standing:
        """A version's standing now, or as it would be after other `promotions`."""
        return self.standings([number], promotions)[number]

    def standings(
        self, numbers: Iterable[int], promotions: Production | None = None
    ) -> dict[int, Standing]:
        """Several standings, with each manifest and verdict read once, which matters on S3."""

        @cache
        def ancestry(number: int) -> list[Version]:
            version = self.manifest(number)
            return [*ancestry(version.parent), version] if version.parent else [version]

        def included_in(tops: Iterable[int]) -> set[int]:
            return {version.version for top in tops for version in ancestry(top)}

        wanted, forced = list(numbers), included_in((promotions or self.promotions()).forced)
        verdicts = {number: self.verdict(number) for number in included_in(wanted)}
        return {number: Standing.of(ancestry(number), verdicts, forced) for number in wanted}

    def gate_warning(self, number: int) -> str | None:
        """What to tell someone who uses a version that the gate refused or has not judged."""
        if (standing := self.standing(number)).gate not in ("refused", "pending"):
            return None
        label = self.label(number)
        if standing.refused is None:
            return f"{label} {standing.predicate}"
        why = f"`lingraft status {self.label(standing.refused)}` says why"
        return f"{label} {standing.predicate}; {why}"

    def set_verdict(self, number: int, verdict: Verdict) -> None:
        if verdict != self.verdict(number):
            verdict.write(self.verdict_file(number))

    def promotions(self) -> Production:
        return Production.find(self._production_file) or Production()

    def production(self) -> int | None:
        return self.promotions().current

    def resolve(self, number: int | None) -> int:
        """`number`, or else the version in production."""
        if (resolved := number or self.production()) is None:
            raise InputError(
                f"no version of {self.name} is in production; "
                f"name one, as in {self.label(self.numbers()[-1])}"
            )
        return resolved

    def move_production(self, seen: Production, wanted: Production) -> None:
        """Replace the promotions, unless another command has changed them since `seen`."""
        file = self._production_file
        content = file.read()
        current = Production() if content is None else Production.parse(content, file)
        if current != seen or not file.swap(content, wanted.dump()):
            raise LingraftError(
                f"another command has just put {self.label(self.resolve(None))} into production, "
                "so this one changed nothing; repeat it if you still mean it"
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Be the only run of this model. The claim ends with the process that holds it."""
        with ExitStack() as held:
            try:
                held.enter_context(self.lock_file.lock(wait=False))
            except Locked:
                raise LingraftError(f"another run is working on {self.name}; wait for it") from None
            for folder in (self.folder / VERSIONS, self.stages.folder):
                for abandoned in (name for name in folder.names() if name.startswith(DRAFT)):
                    (folder / abandoned).remove()
            self._clear_deleted()
            yield

    def verdict_file(self, number: int) -> StorePath:
        return self.folder / "verdicts" / f"{number}.json"

    def retest_file(self, number: int) -> StorePath:
        return self.retests / f"{number}.json"

    def plan_file(self, number: int) -> StorePath:
        return self.folder / "plans" / f"{number}.json"

    def _clear_deleted(self) -> None:
        """Remove what is left of deleted versions. A folder goes last, and so marks the rest."""
        deleted = self.removals().versions
        for name in (self.folder / VERSIONS).names() if deleted else ():
            if name.isdecimal() and int(name) in deleted:
                for place in (self.verdict_file, self.retest_file, self.plan_file, self._path):
                    place(int(name)).remove()

    def _path(self, number: int) -> StorePath:
        return self.folder / VERSIONS / str(number)

    @property
    def _production_file(self) -> StorePath:
        return self.folder / "production.json"

    @property
    def _removals_file(self) -> StorePath:
        return self.folder / "removals.json"

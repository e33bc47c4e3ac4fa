"""Stages: results kept under the hash of their inputs, so that resuming is skipping."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.store.files import checksums, fingerprint
from orchestrator.store.path import AlreadyBuilt, Damaged, StorePath
from orchestrator.store.records import FORMAT, HEADER_FILE, Checksums, Record, Version

VERSIONS = "versions"  # the folder of a model's versions, beside that of its stages
_MANIFEST = "stage.json"


class _Manifest(Record):
    format: int = FORMAT
    files: Checksums
    version: int | None = None  # holds the `shared` files, of which the stage then has no copy
    shared: list[str] = []


@dataclass(frozen=True)
class Stage:
    """A folder that is finished or absent. Any node may write it, and any other read it."""

    path: StorePath

    @property
    def name(self) -> str:
        return self.path.name

    def exists(self) -> bool:
        return self.path.is_built(_MANIFEST)

    @contextmanager
    def building(self) -> Iterator[Path]:
        """An empty folder that becomes the stage. Of two writers, the first counts."""
        with suppress(AlreadyBuilt), self.path.building(_MANIFEST) as draft:
            yield draft
            _Manifest(files=checksums(draft)).write(draft / _MANIFEST)

    def folder(self, *only: str) -> Path:
        """A local folder with the stage's files, or `only` some. A damaged stage is removed.

        Of a stage that shares its overlay with a version, other files must be asked for apart.
        """
        try:
            manifest = self._manifest
            names, place = only or manifest.shared or manifest.files, self.path
            if manifest.version and set(names) <= set(manifest.shared):
                place = self.path.parent.parent / VERSIONS / str(manifest.version)
            return place.fetch({name: manifest.files[name] for name in names})
        except Damaged as damage:
            self.path.remove()
            raise Damaged(damage.file, "run again, and its stage is made anew") from None

    def files(self) -> list[Path]:
        folder = self.folder()
        return [folder / name for name in self._manifest.shared or self._manifest.files]

    def is_shared_with(self, number: int) -> bool:
        """Whether the stage relies on that version for its overlay."""
        with suppress(Damaged):
            return self.exists() and self._manifest.version == number
        return False

    def share_with(self, version: Version) -> None:
        """If the stage's overlay has become this version, drop its copy. It stays usable."""
        manifest = self._manifest
        common = sorted(manifest.files.keys() & version.files.keys())
        is_same = all(manifest.files[name] == version.files[name] for name in common)
        if manifest.version is None and is_same and HEADER_FILE in common:
            manifest = manifest.changed(version=version.version, shared=common)
            manifest.write(self.path / _MANIFEST)
        for name in set(manifest.shared) & set(self.path.names()):
            (self.path / name).remove()

    @property
    def _manifest(self) -> _Manifest:
        return _Manifest.read(self.path / _MANIFEST)


@dataclass(frozen=True)
class Stages:
    """The working folder of a model."""

    folder: StorePath

    def stage(self, kind: str, *inputs: object) -> Stage:
        return Stage(self.file(kind, *inputs))

    def file(self, kind: str, *inputs: object) -> StorePath:
        """The place of a result that is one small record, and needs no folder."""
        return self.folder / f"{kind}-{fingerprint(*inputs)}"

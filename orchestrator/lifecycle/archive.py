"""The file that a packed model travels in: an uncompressed zip with a checksummed index.

Its members have the names that they have in a model's folder of the store.
"""

import hashlib
import io
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import Field

from orchestrator.errors import InputError
from orchestrator.plan.schema import NAME_PATTERN
from orchestrator.store.files import replacing
from orchestrator.store.path import Damaged
from orchestrator.store.records import NEWEST_FORMAT, Record

TextKind = Literal["validation", "memory", "training", "suggestions"]

STAGE_NAME = r"[a-z]+-[0-9a-f]{16}"
FILE_NAME = r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,200}"

_INDEX = "archive.json"
_MAX_INDEX_BYTES = 10**7
_NUMBER = "[1-9][0-9]{0,8}"
_MEMBER = re.compile(
    rf"versions/{_NUMBER}/{FILE_NAME}|(verdicts|plans|retests)/{_NUMBER}\.json"
    rf"|retests/text-[0-9a-f]{{16}}\.json|suggestions/{FILE_NAME}"
    rf"|stages/{STAGE_NAME}(/{FILE_NAME}){{1,2}}"
)


class Index(Record):
    format: int = NEWEST_FORMAT
    model: Annotated[str, Field(pattern=NAME_PATTERN)]
    version: int
    text: list[TextKind]  # the kinds that were packed
    files: dict[str, str] = {}  # SHA-256 by name


class BadArchive(InputError):
    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(
            f"{file} is damaged, or was not made by lingraft pack: {problem}; get a new copy"
        )


def write_archive(file: Path, index: Index, members: Mapping[str, bytes | Path]) -> None:
    files = {}
    with replacing(file) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            with (
                content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source,
                archive.open(name, "w", force_zip64=True) as target,
            ):
                files[name] = _copy(source, target)
        archive.writestr(_INDEX, index.changed(files=files).dump())


def extract_archive(file: Path, folder: Path) -> Index:
    """Fill a folder with the members. They become plain files, whatever the zip says they are."""
    try:
        with zipfile.ZipFile(file) as archive:
            index = _index_of(file, archive)
            if file.stat().st_size > shutil.disk_usage(folder).free:
                raise InputError(f"{folder.parent} has no room for {file}; free some space")
            for name, checksum in index.files.items():
                (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(name) as source, path.open("xb") as target:
                    if _copy(source, target) != checksum:
                        raise BadArchive(file, f"{name} does not have its checksum")
    except (zipfile.BadZipFile, EOFError, FileExistsError, RuntimeError, ValueError) as error:
        raise BadArchive(file, str(error) or "it is cut short") from None
    return index


def _index_of(file: Path, archive: zipfile.ZipFile) -> Index:
    members = archive.infolist()
    is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
    if is_compressed or sum(member.file_size for member in members) > file.stat().st_size:
        raise BadArchive(file, "its members are larger than the file")
    if _INDEX not in archive.namelist() or archive.getinfo(_INDEX).file_size > _MAX_INDEX_BYTES:
        raise BadArchive(file, f"it has no {_INDEX}")
    try:
        index = Index.parse(archive.read(_INDEX), file)
    except (Damaged, AttributeError, TypeError):
        raise BadArchive(file, f"its {_INDEX} cannot be read") from None
    if sorted(archive.namelist()) != sorted([_INDEX, *index.files]):
        raise BadArchive(file, f"its members are not those that {_INDEX} lists")
    if strays := [name for name in index.files if not _MEMBER.fullmatch(name)]:
        raise BadArchive(file, f"{strays[0]!r} is no part of a model")
    return index


def _copy(source: IO[bytes], target: IO[bytes]) -> str:
    """Returns the SHA-256 of what was copied."""
    digest = hashlib.sha256()
    while block := source.read(2**20):
        digest.update(block)
        target.write(block)
    return digest.hexdigest()

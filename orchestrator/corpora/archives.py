"""Zip files, unpacked into the user's cache folder."""

import shutil
import zipfile
import zlib
from pathlib import Path

from platformdirs import user_cache_path

from orchestrator.errors import InputError
from orchestrator.store.files import fingerprint, scratch_folder


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def unpacked(archive: Path) -> Path:
    """A folder with the archive's files. It is unpacked again only when it has changed."""
    status = archive.stat()
    cache = user_cache_path("lingraft") / "unpacked"
    key = fingerprint(str(archive.resolve()), status.st_size, status.st_mtime_ns)
    if (folder := cache / key / archive.name).is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(archive) as file, scratch_folder(cache) as draft:
            size = sum(item.file_size for item in file.infolist())
            if size > shutil.disk_usage(cache).free:
                raise OSError(f"its {size:,} bytes do not fit into {cache}")
            file.extractall(draft)
            draft.rename(folder)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        if not folder.is_dir():  # or another process was first
            raise InputError(f"cannot unpack {archive}: {error}; give its files instead") from None
    return folder

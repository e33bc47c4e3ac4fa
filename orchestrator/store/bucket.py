"""A store on S3 or a compatible server, read through a checksummed cache on each node."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from platformdirs import user_cache_path

from orchestrator.errors import InputError, LingraftError
from orchestrator.store import lease
from orchestrator.store.files import (
    DRAFT,
    checksums,
    fingerprint,
    has_checksum,
    replacing,
    scratch_folder,
    write_atomically,
)
from orchestrator.store.path import AlreadyBuilt, Damaged, StorePath

PAGE_SIZE = 1000
_ATTEMPTS = 10  # with the library's back-off, about a minute
_LOCK = ".lock"  # ends the name of a lease's file

_leases: dict[lease.Lease, str] = {}  # those that this process holds, and the folder each guards


class _Conflict(Exception):
    """The condition of a write did not hold."""


@cache
def _client(timeout: float | None = None) -> Any:
    """The S3 client. With a `timeout`, it tries each request once."""
    retries = {"mode": "standard", "total_max_attempts": 1 if timeout else _ATTEMPTS}
    config = Config(retries=retries, connect_timeout=timeout or 10, read_timeout=timeout or 60)
    return boto3.Session().client("s3", config=config)


@dataclass(frozen=True)
class InBucket(StorePath):
    bucket: str
    key: str
    timeout: float | None = field(default=None, compare=False)  # of each request, in seconds

    @classmethod
    def at(cls, url: str) -> Self:
        bucket, *parts = url.removeprefix("s3://").rstrip("/").split("/")
        if {bucket, *parts} & {"", ".", ".."}:
            raise InputError(f"{url} is not of the form s3://bucket/folder")
        return cls(bucket, "/".join(parts))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}".lstrip("/"))

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0])

    @property
    def uri(self) -> str:
        return str(self)

    def names(self) -> list[str]:
        # Not by Delimiter: some servers go on listing a folder after its last object is removed.
        prefix = (self / "").key
        paths = (entry["Key"].removeprefix(prefix) for entry in self._list(prefix))
        return sorted({path.partition("/")[0] for path in paths} - {""})

    def size(self) -> int:
        return sum(entry["Size"] for entry in self._objects())

    def remove(self) -> None:
        with self._requests() as s3:
            for entry in self._objects():
                self._renew_leases()
                s3.delete_object(Bucket=self.bucket, Key=entry["Key"])
        shutil.rmtree(self._cache, ignore_errors=True)

    def read(self) -> bytes | None:
        return self._get()[0]

    def write(self, content: bytes, **condition: str) -> None:
        self._renew_leases()
        with self._requests() as s3:
            s3.put_object(Bucket=self.bucket, Key=self.key, Body=content, **condition)

    def overwrite(self, content: bytes) -> None:
        for copy in self.parent._cache.glob(f"*/{self.name}"):
            write_atomically(copy, content)
        self.write(content)

    def swap(self, expected: bytes | None, content: bytes) -> bool:
        current, etag = self._get()
        if current != expected:
            return False
        try:
            self.write(content, **({"IfMatch": etag} if etag else {"IfNoneMatch": "*"}))
        except _Conflict:  # with another writer, or with a first attempt whose answer was lost
            return self.read() == content
        return True

    @contextmanager
    def building(self, manifest: str) -> Iterator[Path]:
        """Uploads the manifest last, and only if there is none. Readers wait for it."""
        self._cache.mkdir(parents=True, exist_ok=True)
        with scratch_folder(self._cache) as draft:
            yield draft
            content = (draft / manifest).read_bytes()
            (draft / manifest).unlink()
            files, first = checksums(draft), not self.is_built(manifest)
            with self._requests() as s3:
                for file in files if first else ():
                    self._renew_leases()
                    s3.upload_file(str(draft / file), self.bucket, (self / file).key)
            if not (self / manifest).swap(None, content):
                raise AlreadyBuilt(f"{self} has just been written by another process")
            with suppress(OSError):  # the cache has it already
                draft.rename(self._cache / fingerprint(files))

    def is_built(self, manifest: str) -> bool:
        return (self / manifest).etag() is not None

    def fetch(self, files: Mapping[str, str]) -> Path:
        folder = self._cache / fingerprint(files)
        for name, checksum in files.items():
            if not has_checksum(folder / name, checksum):
                with suppress(FileNotFoundError):
                    (self / name).download(folder / name)
                if not has_checksum(folder / name, checksum):
                    raise Damaged(self / name)
        return folder

    @contextmanager
    def lock(self, wait: bool) -> Iterator[None]:
        """Holds a lease. Once that is lost, this process can write nothing in the lock's folder."""
        claim = lease.Lease(self, replace(self, timeout=lease.BEAT_SECONDS))
        with claim.held(wait):
            _leases[claim] = f"{self.parent}/"
            try:
                yield
            finally:
                del _leases[claim]

    def try_writing(self) -> None:
        file = self / f"{DRAFT}{uuid.uuid4().hex}"
        file.write(b"")
        try:
            for condition in ({"IfNoneMatch": "*"}, {"IfMatch": f'"{"0" * 32}"'}):
                with suppress(_Conflict):
                    file.write(b"", **condition)
                    raise LingraftError(
                        f"the server of {self.bucket} ignores If-Match or If-None-Match, so two "
                        "runs could overwrite each other; use a server that honours both"
                    )
        finally:
            file.remove()

    def etag(self) -> str | None:
        """The object's ETag, which changes with its content; None if there is no such object."""
        with suppress(FileNotFoundError), self._requests() as s3:
            return str(s3.head_object(Bucket=self.bucket, Key=self.key)["ETag"])
        return None

    def download(self, path: Path) -> None:
        with replacing(path) as draft, self._requests() as s3:
            s3.download_file(self.bucket, self.key, str(draft))

    def _renew_leases(self) -> None:
        for held, folder in list(_leases.items()):
            if str(self).startswith(folder) and not self.key.endswith(_LOCK):
                held.renew()

    @property
    def _cache(self) -> Path:
        return user_cache_path("lingraft") / "s3" / self.bucket / self.key

    def _get(self) -> tuple[bytes | None, str | None]:
        with suppress(FileNotFoundError), self._requests() as s3:
            answer = s3.get_object(Bucket=self.bucket, Key=self.key)
            return answer["Body"].read(), answer["ETag"]
        return None, None

    def _objects(self) -> list[dict[str, Any]]:
        found = self._list(self.key)
        return [entry for entry in found if f"{entry['Key']}/".startswith((self / "").key)]

    def _list(self, prefix: str) -> list[dict[str, Any]]:
        with self._requests() as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=prefix, PaginationConfig={"PageSize": PAGE_SIZE}
            )
            return [entry for entry in pages.search("Contents") if entry]

    @contextmanager
    def _requests(self) -> Iterator[Any]:
        """The client, with its failures put into our words."""
        try:
            yield _client(self.timeout)
        except (ClientError, BotoCoreError, Boto3Error) as error:
            match getattr(error, "response", None) or {}:
                case {"Error": {"Code": "NoSuchKey" | "404"}}:
                    raise FileNotFoundError(str(self)) from None
                case {"Error": {"Code": "PreconditionFailed" | "ConditionalRequestConflict"}}:
                    raise _Conflict from None
                case {"Error": {"Code": "NoSuchBucket"}}:
                    raise InputError(f"there is no bucket {self.bucket}; create it") from None
            raise LingraftError(
                f"{self}: {error}; check the AWS credentials, their rights and AWS_ENDPOINT_URL"
            ) from None

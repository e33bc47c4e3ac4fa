"""How a model is deployed, and who may use it."""

import hashlib
import ipaddress
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.errors import InputError

MAX_WAITING = 128  # requests in one replica
THREADS = 4  # of each replica; more do not speed up one batch


@dataclass(frozen=True)
class Keys:
    """API keys, held as hashes. With none, anyone may translate."""

    hashes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, keys: Iterable[str]) -> "Keys":
        return cls(frozenset(key_hash(key) for key in keys if key.strip()))

    @classmethod
    def from_environment(cls) -> "Keys":
        return cls.of(os.environ.get("LINGRAFT_API_KEYS", "").split(","))

    def admit(self, key: str | None) -> bool:
        return not self.hashes or key_hash(key or "") in self.hashes

    def caller(self, key: str | None, address: str) -> str:
        """Whose share a request counts towards. Without keys anyone could make one up."""
        return key_hash(key or "") if self.hashes else address


@dataclass(frozen=True)
class Options:
    """An endpoint's settings. Port 0 is any; `memory` is the bytes of a replica's weights."""

    host: str = "127.0.0.1"
    port: int = 0
    keys: Keys = field(default_factory=Keys)
    allow_anonymous: bool = False
    max_replicas: int | None = None
    gpus: float = 0
    memory: int = 8 * 10**9
    metrics_port: int | None = None
    pool: str | None = None
    suggestions: bool = False

    def __post_init__(self) -> None:
        if not (_is_loopback(self.host) or self.keys.hashes or self.allow_anonymous):
            raise InputError(
                f"{self.host} can be reached from other machines; set LINGRAFT_API_KEYS to keys "
                "separated by commas, or pass --allow-anonymous (in a plan, allow_anonymous)"
            )

    @property
    def replicas(self) -> int:
        return self.max_replicas or max(1, (os.cpu_count() or 1) // THREADS)


def key_hash(key: str) -> str:
    return hashlib.sha256(key.strip().encode()).hexdigest()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

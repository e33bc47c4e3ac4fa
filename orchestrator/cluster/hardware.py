"""What one worker asks of the cluster."""

from dataclasses import dataclass

import ray

_CPUS_BESIDE_A_GPU = 4
_MAX_CPUS = 16  # more threads do not speed up a step; a large machine runs trials side by side


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int

    @classmethod
    def available(cls) -> "Hardware":
        """A GPU if the cluster has one, or else the cores of its largest node."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        node = max(nodes, key=lambda has: (has.get("GPU", 0), has.get("CPU", 0)))
        cpus, gpus = int(node.get("CPU", 0)), int(node.get("GPU", 0))
        if gpus:
            return cls(min(_CPUS_BESIDE_A_GPU, cpus // gpus), 1)
        return cls(min(_MAX_CPUS, cpus), 0)

    @property
    def resources(self) -> dict[str, float]:
        return {name: n for name, n in (("CPU", self.cpus), ("GPU", self.gpus)) if n}

"""Converts the documents of store formats 1 and 2 as they are read. The files stay as they are.

Those formats do not record what an overlay is built on, since each was trained on top of all
earlier ones. From the second episode on, such an overlay is `chained`, and differs from a newer one
with the same start: it inherits only the embedding rows of an overlay that is not `passed_on`, and
without a retention it takes over every direction. So it fits no other parent.
"""

from collections.abc import Callable
from typing import Any

from orchestrator.store.records import Version

Fields = dict[str, Any]


def upgraded_manifest(fields: Fields, manifest_of: Callable[[int], Version]) -> Fields:
    """A version's manifest in the newest format. `manifest_of` reads another version's."""
    if fields.get("format", 1) > 2:
        return fields
    parent = manifest_of(fields["parent"]) if fields["parent"] else None
    return fields | _on_top_of([*parent.built_on, parent.episode] if parent else [])


def upgraded_header(fields: Fields, earlier_digests: list[str]) -> Fields:
    """An episode's header in the newest format, given the overlays before it in its version."""
    return fields if fields.get("built_on") else fields | _on_top_of(earlier_digests)


def upgraded_base_header(fields: Fields, framing_scheme: str) -> Fields:
    """A base's header in the newest format. In format 2 only its vocabulary says it is modular."""
    if framing_scheme != "modular":
        return fields
    return fields | {"architecture": fields["architecture"] | {"modular": True}}


def _on_top_of(earlier: list[str]) -> Fields:
    return {"built_on": earlier, "chained": len(earlier) > 1}

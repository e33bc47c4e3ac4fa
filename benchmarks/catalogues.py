"""Interface strings from the gettext catalogues of a Debian system, in three parts."""

import random
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.twins import wording
from orchestrator.languages import Pair
from orchestrator.memory.reading import ReviewedText
from orchestrator.plan.corpora import CorpusSpec

DOMAINS = (
    "glib20 gtk30 gtk30-properties gdk-pixbuf PackageKit appstream apt libapt-pkg6.0 dpkg bash "
    "coreutils git gnupg2 gstreamer-1.0 gsettings-desktop-schemas gettext-tools make grep "
    "findutils diffutils"
).split()


class Catalogues(NamedTuple):
    """No two pairs have the same wording in their sources."""

    valid: list[Pair]
    test: list[Pair]
    rest: list[Pair]

    @classmethod
    def read(cls, language: str, held_out: int = 400) -> "Catalogues":
        folder = Path("/usr/share/locale", language, "LC_MESSAGES")
        paths = [str(path) for name in DOMAINS if (path := folder / f"{name}.mo").exists()]
        units = ReviewedText.of(CorpusSpec(languages=("en", language), train=paths), Path()).units
        lines = (unit.pair for unit in units if not unit.is_variant)
        stripped = [(source.strip(), target.strip()) for source, target in lines]
        usable = [
            p for p in stripped if "".join(p).isprintable() and "_" not in p[0] and p[0] != p[1]
        ]
        pairs = list({wording(pair[0]): pair for pair in usable if len(pair[0]) < 200}.values())
        random.Random(0).shuffle(pairs)
        return cls(pairs[:held_out], pairs[held_out : 2 * held_out], pairs[2 * held_out :])

"""What `--json` prints for a translation."""

import json
import sys
from collections.abc import Mapping, Sequence

from orchestrator.text.confidence import Estimate
from orchestrator.text.warnings import TextWarning


def as_json_line(
    text: str,
    estimate: Estimate,
    warnings: Sequence[TextWarning],
    is_used: bool,
    where: Mapping[str, str] = {},
) -> str:
    fields = {
        "text": text,
        "confidence": estimate.confidence,
        "origin": estimate.origin,
        "match": estimate.match,
        "calibrated": estimate.is_calibrated,
        "untranslated": not is_used,
        "warnings": [warning._asdict() | {"message": str(warning)} for warning in warnings],
    }
    return json.dumps(fields | dict(where), ensure_ascii=False)


def write_line(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode())

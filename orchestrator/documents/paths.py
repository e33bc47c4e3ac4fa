"""Where a file's translation is written."""

import re
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.languages import Direction


def translated_name(name: str, direction: Direction) -> str:
    """`guide.de.md` for `guide.md` and for `guide.en.md`, and `de.json` for `en.json`."""
    path = Path(name)
    source = rf"(?:^|(?<=[._-])){re.escape(direction.source)}(?:[-_][A-Z]{{2}})?$"
    is_arb = path.suffix.lower() == ".arb"  # Flutter reads the locale from app_pt_BR.arb
    target = direction.target.replace("-", "_") if is_arb else direction.target
    stem, is_replaced = re.subn(source, target, path.stem)
    suffix = ".po" if path.suffix.lower() == ".pot" else path.suffix
    return f"{stem}{suffix}" if is_replaced else f"{stem}.{direction.target}{suffix}"


def output_path(path: Path, wanted: Path | None, direction: Direction) -> Path:
    """The path to write to. It is never the input, and an existing file only if that is named."""
    output = wanted or path.parent
    is_named = not output.is_dir()
    if not is_named:
        output /= translated_name(path.name, direction)
    if output.resolve() == path.resolve() or (output.exists() and output.samefile(path)):
        raise InputError(f"{output} is the file being translated; give --output another name")
    if output.exists() and not is_named:
        raise InputError(f"{output} exists already; to replace it, add --output {output}")
    if output.exists() and not output.is_file():
        raise InputError(f"{output} is not a regular file; give --output another name")
    return output

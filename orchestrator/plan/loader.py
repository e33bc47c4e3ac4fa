"""From a YAML file to a `Plan`, with errors that point at a line."""

import difflib
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.plan.document import Keys, YamlDocument
from orchestrator.plan.schema import Plan


def load_plan(path: Path, text: str | None = None) -> Plan:
    """Read and validate a plan, or `text` as if the file held it. Corpora are not opened."""
    document = YamlDocument(path, text)
    # Unknown keys come first: a mistyped key also makes the right one go missing.
    try:
        Plan.model_validate(document.content)
    except ValidationError as error:
        for unknown in (fault for fault in error.errors() if fault["type"] == "extra_forbidden"):
            raise document.error(unknown["loc"], _explain(unknown)) from None
    try:
        context = {"folder": path.absolute().parent}
        return Plan.model_validate(_without_empty_keys(document.content), context=context)
    except ValidationError as error:
        first = error.errors()[0]
        raise document.error(first["loc"], _explain(first)) from None


def _without_empty_keys(content: Any) -> Any:
    """The content without the keys that have no value, so that they take their defaults."""
    if isinstance(content, dict):
        return {k: _without_empty_keys(v) for k, v in content.items() if v is not None}
    return list(map(_without_empty_keys, content)) if isinstance(content, list) else content


def _explain(error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            allowed = _keys_at(error["loc"][:-1])
            if close := difflib.get_close_matches(str(error["loc"][-1]), allowed, n=1):
                return f"unknown key; did you mean {close[0]}?"
            return f"unknown key; the keys here are {', '.join(allowed)}"
        case "missing":
            return "missing"
        case "value_error":
            return str(error["ctx"]["error"])
        case "string_pattern_mismatch":
            return "a name is up to 64 ASCII letters, digits, dots, dashes and underscores"
        case "model_type":
            return f"should hold keys such as {', '.join(_keys_at(error['loc'])[:3])}"
        case "list_type" | "tuple_type":
            return "should be a list, in square brackets"
    problem = error["msg"].removeprefix("Input ")
    return f"{problem}, not {error['input']}" if isinstance(error["input"], str) else problem


def _keys_at(keys: Keys) -> list[str]:
    section: Any = Plan
    for key in keys:
        if get_origin(section):  # a list, or a mapping whose keys the plan chooses
            section = get_args(section)[get_origin(section) is dict]
        else:
            section = section.model_fields[key].annotation
    assert issubclass(section, BaseModel)
    return list(section.model_fields)

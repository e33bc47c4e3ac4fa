"""From a YAML file to a `Plan`, with errors that point at a line."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.errors import InputError
from orchestrator.plan.schema import Plan

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
Keys = tuple[str | int, ...]


def load_plan(path: Path) -> Plan:
    """Read and validate a plan. Corpora are not opened."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"cannot read the plan {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save the plan as UTF-8") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: a plan is a mapping with at least the keys model and base")

    document = _Document(path)
    content = document.read(root, ())
    try:
        return Plan.model_validate(content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        # A mistyped key also makes the right one go missing; the typo is the cause.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise document.error(first["loc"], _explain(first)) from None


class _Document:
    """Turns YAML nodes into plain data and remembers the line of every key.

    Scalars stay strings until the schema gives them a type. YAML's own guesses would read
    Norwegian (`no`) as false, and `1e-3` as text.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Keys, int] = {}

    def read(self, node: yaml.Node, keys: Keys) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > 10:
            raise self.error(keys[:2], "nested too deeply, or refers to itself")
        if isinstance(node, yaml.MappingNode):
            return dict(self._entries(node, keys))
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*keys, index)) for index, item in enumerate(node.value)]
        return _VARIABLE.sub(lambda match: self._expand(match, keys), node.value)

    def error(self, keys: Keys, problem: str) -> InputError:
        known = next(keys[:n] for n in range(len(keys), -1, -1) if keys[:n] in self._lines)
        if not keys:
            return InputError(f"{self._path}: {problem}")
        where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return InputError(f"{self._path}, line {self._lines[known]}: {where[1:]}: {problem}")

    def _entries(self, node: yaml.MappingNode, keys: Keys) -> Iterator[tuple[str, Any]]:
        seen = set()
        for key_node, value in sorted(node.value, key=lambda entry: entry[0].value != "<<"):
            key = str(key_node.value)
            if key == "<<" and isinstance(value, yaml.MappingNode):
                yield from self.read(value, (*keys, key)).items()
                continue
            self._lines[*keys, key] = key_node.start_mark.line + 1
            if key in seen:
                raise self.error((*keys, key), "given twice; keep one")
            seen.add(key)
            if not value.tag.endswith(":null"):
                yield key, self.read(value, (*keys, key))

    def _expand(self, match: re.Match[str], keys: Keys) -> str:
        name, default = match.groups()
        value = os.environ.get(name) or default
        if value is None:
            raise self.error(keys, f"${{{name}}} is not set; set it, or write ${{{name}:-default}}")
        return str(value)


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
        is_item = isinstance(key, int)
        section = get_args(section)[0] if is_item else section.model_fields[key].annotation
    assert issubclass(section, BaseModel)
    return list(section.model_fields)

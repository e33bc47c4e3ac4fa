"""A plan's YAML as plain data, with the line of every key."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from orchestrator.errors import InputError

MAX_SIZE = 1_000_000  # bytes in the file, and characters once its aliases are written out
MAX_DEPTH = 10

Keys = tuple[str | int, ...]

_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)(?::-([^}\n]*))?\}")  # or `$${`, which stands for `${`
# Inside {…} and […], YAML would take a variable's punctuation for its own. While the file is
# parsed, Unicode noncharacters stand for that punctuation.
_PUNCTUATION, _NONCHARACTERS = "{}[],", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_HIDE = str.maketrans(_PUNCTUATION, _NONCHARACTERS)
_SHOW = str.maketrans(_NONCHARACTERS, _PUNCTUATION)
_COMMA_IN_NUMBER = "a comma ends a value; write numbers as 10000 and 0.5"


class YamlDocument:
    """`content` is made of dicts, lists and strings, with None for a key that has no value.

    Scalars stay strings until the schema gives them a type. YAML's own guesses would read
    Norwegian (`no`) as false, and `1e-3` as text.
    """

    def __init__(self, path: Path, text: str | None = None) -> None:
        self._path = path
        self._lines: dict[Keys, int] = {}
        self._size = 0
        root = _parse(path, _text_of(path) if text is None else text)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}: a plan is a mapping with at least the keys model and base")
        self.content = self._read(root, ())

    def error(self, keys: Keys, problem: str) -> InputError:
        known = next(keys[:n] for n in range(len(keys), -1, -1) if keys[:n] in self._lines)
        if not keys:
            return InputError(f"{self._path}: {problem}")
        where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return InputError(f"{self._path}, line {self._lines[known]}: {where[1:]}: {problem}")

    def _read(self, node: yaml.Node, keys: Keys) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        self._size += len(str(keys[-1:])) + len(node.value)
        if self._size > MAX_SIZE:
            raise self.error(
                keys[:1], f"its aliases expand to over {MAX_SIZE:,} characters; use fewer"
            )
        if len(keys) > MAX_DEPTH:
            raise self.error(keys[:2], f"nested over {MAX_DEPTH} deep, or refers to itself")
        if isinstance(node, yaml.MappingNode):
            return dict(self._entries(node, keys))
        if isinstance(node, yaml.SequenceNode):
            return list(self._items(node, keys))
        return _VARIABLE.sub(lambda match: self._expand(match, keys), node.value.translate(_SHOW))

    def _entries(self, node: yaml.MappingNode, keys: Keys) -> Iterator[tuple[str, Any]]:
        seen = set()
        for key_node, value in sorted(node.value, key=lambda entry: entry[0].value != "<<"):
            if not isinstance(key_node, yaml.ScalarNode):
                raise self.error(keys, "a key should be a word, not a list or a mapping")
            key = key_node.value.translate(_SHOW)
            if key == "<<" and isinstance(value, yaml.MappingNode):
                yield from self._read(value, (*keys, key)).items()
                continue
            self._lines[*keys, key] = key_node.start_mark.line + 1
            content = self._read(value, (*keys, key))
            if value.tag.endswith(":null"):
                content = None
                if key[:1].isdecimal():
                    raise self.error((*keys, key), _COMMA_IN_NUMBER)
                if ":" in key:
                    raise self.error((*keys, key), "put a space after the colon")
            if key in seen:
                raise self.error((*keys, key), "given twice; keep one")
            seen.add(key)
            yield key, content

    def _items(self, node: yaml.SequenceNode, keys: Keys) -> Iterator[Any]:
        for index, item in enumerate(node.value):
            content = self._read(item, (*keys, index))
            follows_comma = (
                index and node.value[index - 1].end_mark.index + 1 == item.start_mark.index
            )
            if follows_comma and re.fullmatch(r"0\d+", str(content)):  # [1,000] or [0,001]
                raise self.error((*keys, index), _COMMA_IN_NUMBER)
            yield content

    def _expand(self, match: re.Match[str], keys: Keys) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        value = os.environ.get(name) or default
        if value is None:
            raise self.error(keys, f"${{{name}}} is not set; set it, or write ${{{name}:-default}}")
        return str(value)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SIZE + 1)
        if len(raw) > MAX_SIZE:
            raise InputError(f"{path} has over {MAX_SIZE:,} bytes, which is too many for a plan")
        return raw.decode(json.detect_encoding(raw))  # YAML's rule for encodings is JSON's
    except OSError as error:
        raise InputError(f"cannot read the plan {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the plan as UTF-8") from None


def parseable(text: str) -> str:
    """A plan's text with its variables' punctuation hidden. Every character keeps its place."""
    return _VARIABLE.sub(lambda match: match[0].translate(_HIDE), text)


def _parse(path: Path, text: str) -> yaml.Node | None:
    try:
        loader = yaml.SafeLoader(parseable(text))
        return loader.get_single_node()
    except RecursionError:
        raise InputError(f"{path}, line {loader.line + 1}: nested over {MAX_DEPTH} deep") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: delete its control character") from None

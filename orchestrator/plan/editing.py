"""Changes to a plan's text that leave its comments and its layout as they are.

The text is spliced, because ruamel.yaml writes a whole document anew: even unedited, it changes
JSON, CRLF, `---`, `null`, lists in brackets over several lines, and mixed indentation.
"""

import json
import math
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from orchestrator.plan.document import Keys, parseable

_LINE_WIDTH = 80  # a longer list gets a line for each item


def new_plan(model: str, pretrained: str, prompt: str | None = None) -> str:
    base = f"  pretrained: {_inline(pretrained)}\n"
    base += f"  prompt: {json.dumps(prompt, ensure_ascii=False)}\n" if prompt else ""
    return f"model: {_inline(model)}\n\nbase:\n{base}\nepisodes:\n"


def plan_text(content: Mapping[str, Any]) -> str:
    """A whole plan, given as plain data."""
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": math.inf}
    return str(yaml.safe_dump(escaped(content), default_flow_style=None, **options))


def escaped(value: Any) -> Any:
    """A plan's values, spelled so that `${HOME}` in a file's name is not read as a variable."""
    if isinstance(value, Mapping):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return value.replace("${", "$${") if isinstance(value, str) else value


def episode_text(episode: Mapping[str, Any]) -> str:
    """An episode as an item of a list, with a line for each key of its own and of its corpora."""
    first, *others = _lines(episode)
    return f"- {first}\n" + "".join(f"  {line}\n" for line in others)


def with_episode(text: str, episode: Mapping[str, Any]) -> str:
    """The plan with one more episode after its last."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not text.endswith("\n"):
        text += newline
    root = _root(text)
    episodes = _value(root, "episodes")

    def block(column: int) -> str:
        return textwrap.indent(episode_text(episode), " " * column).replace("\n", newline)

    if isinstance(episodes, yaml.SequenceNode) and not episodes.flow_style:
        column = _dash_column(text, episodes)
        at = _end_of_block(text, episodes, column)
        gap = newline if newline * 2 in text[episodes.start_mark.index : at] else ""
        return text[:at] + gap + block(column) + text[at:]
    as_json = json.dumps(episode, ensure_ascii=False)
    if isinstance(episodes, yaml.SequenceNode) and episodes.value:
        return _added_in_brackets(text, episodes, as_json if root.flow_style else _inline(episode))
    if root.flow_style:
        if episodes:
            return _replaced(text, episodes, f" [{as_json}]")
        return _added_in_brackets(text, root, f'"episodes": [{as_json}]')
    margin = root.start_mark.column
    if episodes:  # it is empty
        start = len(text[: episodes.start_mark.index].rstrip(" "))
        text = text[:start] + text[episodes.end_mark.index :]
        at = text.index("\n", start) + 1
        return text[:at] + block(margin + 2) + text[at:]
    at = root.end_mark.index
    return f"{text[:at]}{' ' * margin}episodes:{newline}{block(margin + 2)}{text[at:]}"


def without_episode(text: str, index: int) -> str:
    """The plan less one of its episodes."""
    text += "" if text.endswith("\n") else "\n"
    episodes = _value(_root(text), "episodes")
    assert isinstance(episodes, yaml.SequenceNode)
    if episodes.flow_style:
        item = episodes.value[index]
        before, after = text[: item.start_mark.index], text[item.end_mark.index :]
        if after.lstrip().startswith(","):
            return before + after.lstrip()[1:].lstrip(" ")
        return before.rstrip().removesuffix(",") + after
    column = _dash_column(text, episodes)
    starts = [
        dash.start_mark.index - column
        for dash in _dashes(text)
        if dash.start_mark.column == column
        if episodes.start_mark.index <= dash.end_mark.index <= episodes.end_mark.index
    ]
    ends = [*starts[1:], _end_of_block(text, episodes, column)]
    return text[: starts[index]] + text[ends[index] :]


def with_number(text: str, keys: Keys, number: int) -> str:
    """The plan with another number at `keys`. It stays as it is if it states none there."""
    node: yaml.Node = _root(text)
    for key in keys:
        if isinstance(key, int):
            node = node.value[key]
        elif value := _value(node, key):
            node = value
        else:
            return text
    return _replaced(text, node, str(number))


def _root(text: str) -> yaml.MappingNode:
    root = yaml.compose(parseable(text), yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode), "the plan has been loaded"
    return root


def _value(mapping: yaml.Node, name: str) -> yaml.Node | None:
    entries = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for key, value in entries if key.value == name), None)


def _tokens(text: str) -> Iterator[Any]:
    yield from yaml.scan(parseable(text), yaml.SafeLoader)


def _dashes(text: str) -> Iterator[Any]:
    return (token for token in _tokens(text) if isinstance(token, yaml.BlockEntryToken))


def _replaced(text: str, node: yaml.Node, new: str) -> str:
    return text[: node.start_mark.index] + new + text[node.end_mark.index :]


def _dash_column(text: str, items: yaml.Node) -> int:
    first = next(dash for dash in _dashes(text) if dash.end_mark.index >= items.start_mark.index)
    return int(first.start_mark.column)


def _end_of_block(text: str, items: yaml.Node, column: int) -> int:
    """The index after a list's last line. Less indented comments belong to what follows it."""
    lines = text[: text.rfind("\n", 0, items.end_mark.index) + 1].splitlines(keepends=True)
    while not (line := lines[-1]).strip() or line[: column + 1].lstrip().startswith("#"):
        lines.pop()
    return sum(map(len, lines))


def _added_in_brackets(text: str, collection: yaml.Node, item: str) -> str:
    *_, last, _ = (t for t in _tokens(text) if t.start_mark.index < collection.end_mark.index)
    at, comma = last.end_mark.index, "" if isinstance(last, yaml.FlowEntryToken) else ","
    return f"{text[:at]}{comma} {item}{text[at:]}"


def _lines(mapping: Mapping[str, Any]) -> Iterator[str]:
    for key, value in mapping.items():
        if value and isinstance(value, list) and isinstance(value[0], dict):
            yield f"{key}:"
            yield from (f"  {line}" for item in value for line in episode_text(item).splitlines())
        elif isinstance(value, list) and len(_inline(value)) > _LINE_WIDTH:
            yield f"{key}:"
            yield from (f"  - {_inline(item)}" for item in value)
        else:
            yield f"{key}: {_inline(value)}"


def _inline(value: Any) -> str:
    options: dict[str, Any] = {"width": math.inf, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump([value], default_flow_style=True, **options)).strip()[1:-1]

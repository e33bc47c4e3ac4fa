"""What the parser of a keyed format yields, and what it raises."""

import re
from typing import NamedTuple, Self


class Entry(NamedTuple):
    """A key with its value: a message, a group of other entries, or something else."""

    path: tuple[str | int, ...]  # the keys that lead to it; an item of a list has its number
    span: tuple[int, int]  # the offsets of the key and the value together
    value: tuple[int, int]  # the offsets of the value, with its quotes
    text: str | None = None  # a message, without quotes and escapes
    separator: str = ""  # stands between it and the next entry of its group

    @property
    def key(self) -> str:
        return "/".join(map(str, self.path))

    @property
    def context(self) -> str:
        """The name under which a translation memory keeps the message."""
        return ".".join(key for key in self.path if isinstance(key, str))

    @property
    def is_in_list(self) -> bool:
        return isinstance(self.path[-1], int)


class NotValid(Exception):
    """A text breaks the rules of its format."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line

    @classmethod
    def at(cls, problem: str, text: str, offset: int) -> Self:
        return cls(problem, len(re.findall(r"\r\n?|\n", text[:offset])) + 1)


def whole_characters(message: str, text: str, offset: int) -> str:
    """Join the two `\\u` escapes that stand for an emoji. The message is at `offset` of `text`."""
    try:
        return message.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeDecodeError:
        raise NotValid.at("a \\u escape is half of a character; correct it", text, offset) from None

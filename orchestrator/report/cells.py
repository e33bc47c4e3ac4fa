"""A table as the page and the terminal both take it."""

from collections.abc import Sequence
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    style: str = ""  # a CSS class
    detail: str = ""  # in small print; may have several lines
    link: str = ""
    heat: float = 0  # from 0 to 1

    def __str__(self) -> str:
        """The cell's text and detail, for the terminal."""
        detail = self.detail.replace("\n", "; ")
        return f"{self.text} ({detail})" if detail else self.text


Row = Sequence[Cell | str]


class ReportTable(NamedTuple):
    """A titled table, which is not shown without rows. The first cell of a row names that row."""

    kind: str  # CSS classes
    title: str
    header: Sequence[str]
    rows: Sequence[Row]

    def without_empty_columns(self) -> "ReportTable":
        kept = [place for place in range(len(self.header)) if any(row[place] for row in self.rows)]
        rows = [[row[place] for place in kept] for row in self.rows]
        return self._replace(header=[self.header[place] for place in kept], rows=rows)

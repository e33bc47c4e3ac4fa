"""Private-use characters that take the place of markup while a text is cut and translated."""

from orchestrator.errors import InputError

MOVABLE = range(0xF0000, 0xFF000)  # for what stands in a sentence as a word does
COUNTS = range(0xFF000, 0xFFFFE)  # for those of them that are numbers
OPENING = range(0x100000, 0x10C000)  # for tags, which must stay in their order
CLOSING = range(0x10C000, 0x10FFFE)


class Sentinels:
    """Gives out characters that the text `around` does not use."""

    def __init__(self, around: str) -> None:
        used = set(around)
        self._free = {
            codes: (code for code in codes if chr(code) not in used)
            for codes in (MOVABLE, COUNTS, OPENING, CLOSING)
        }
        self._texts: dict[int, str] = {}
        self._codes: dict[tuple[str, range], int] = {}

    def hide(self, text: str, among: range = MOVABLE) -> str:
        """The character that stands for `text`, which is the same every time."""
        if (text, among) not in self._codes:
            if (code := next(self._free[among], None)) is None:
                raise InputError(f"a text may have {len(among):,} different tags or placeholders")
            self._codes[text, among], self._texts[code] = code, text
        return chr(self._codes[text, among])

    def reveal(self, text: str) -> str:
        return text.translate(self._texts) if self._texts else text

"""The number formats in which a direction may be served."""

from typing import Literal

Precision = Literal["float32", "float16", "bfloat16", "int8"]

REDUCED: tuple[Precision, ...] = ("int8", "float16", "bfloat16")
HALF: tuple[Precision, ...] = ("float16", "bfloat16")
BYTES: dict[Precision, int] = {"float32": 4, "float16": 2, "bfloat16": 2, "int8": 1}  # a weight

"""Twins: pairs so alike that a model which learned one needs no skill to translate the other.

Two pairs are twins if their sources, or their targets, have the same `wording`.
"""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from orchestrator.formats.html import ENTITY
from orchestrator.formats.placeholders import COARSE

# For case-folded text. The text layer's patterns must find a span's exact ends. These need not,
# and one coarse search is fast enough for every line of a corpus.
_SPANS = re.compile(
    r"`[^`]+`"
    r"|</?[\w:-]+(?:\s[^<>=]+=[^<>]*)?\s?/?>"
    rf"|{COARSE}|{ENTITY}"
    r"|(?<![\w.+-])(?:"
    r"(?:[@#]|--)[a-z_][\w-]*"  # @name, #name and --name
    r"|(?:[\w.+-]*+(?:@|://|:?\\|/[\w.-]*+/)|/|[\w-]++[./](?=[\w-]*\.?[a-z]))[!#-'*-;=?-~]+"
    r"|[a-z]++(?:-?\d|_)\w*|\d+[a-z]+\d\w*"  # order numbers and identifiers
    r")",
    re.ASCII,
)
_MAY_HAVE_SPAN = re.compile(r"[`<{%&\\$@#:./_0-9-](?:(?<=[^.:-])|(?=\S))")

MAX_HELD_OUT = 1000
WANTED_HELD_OUT = 200  # with fewer pairs the gate can seldom tell a loss from chance
TWIN_DEFINITION = (
    "the same source or target, apart from case, punctuation, numbers and placeholders"
)

_SMALL_GROUP = 4  # pairs
# One group gives at most one in so many of the pairs that are asked for, and of those found.
_ASKED_PER_GROUP, _FOUND_PER_GROUP = 10, 4
_MOST_UNUSED = 0.2  # of the pairs: twins that leave training without becoming validation text


class _Letters(dict[int, int | None]):
    """A table for `str.translate` that keeps letters and marks, such as Hindi's vowel signs."""

    def __missing__(self, code: int) -> int | None:
        self[code] = code if unicodedata.category(chr(code))[0] in "LM" else None
        return self[code]


_LETTERS = _Letters()


def wording(text: str) -> str:
    """The text without case, spaces, punctuation, numbers and spans such as placeholders.

    A text that is all spans keeps their letters, or `user_id` would be a twin of `first_name`.
    """
    text = text.casefold()
    if _MAY_HAVE_SPAN.search(text) and (letters := _SPANS.sub("", text).translate(_LETTERS)):
        return letters
    return text.translate(_LETTERS)


def twin_key(text: str) -> int:
    """A 64-bit number for the wording. It differs between processes, so it is never stored."""
    return hash(wording(text))


def twin_groups(keys: NDArray[np.int64]) -> NDArray[np.int32]:
    """A group number for each row of source and target key. A twin's twin is in the same group."""
    from scipy.sparse import coo_array  # slow to import, and most commands hold out nothing
    from scipy.sparse.csgraph import connected_components

    # Each pair is linked to the next one that has its source, and to the next that has its target.
    links = []
    for side in keys.T:
        order = np.argsort(side)
        repeats = np.flatnonzero(np.diff(side[order]) == 0)
        links.append(np.stack([order[repeats], order[repeats + 1]]))
    first, second = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(keys), len(keys)))
    groups: NDArray[np.int32] = connected_components(graph, directed=False)[1]
    return groups


def usual_held_out(pairs: int) -> int:
    """How many of a corpus's pairs become validation text if the plan does not say."""
    tenth, fifth = pairs // 10, pairs // 5
    return max(1, min(MAX_HELD_OUT, tenth), min(WANTED_HELD_OUT, fifth))


def held_out_obstacle(groups: NDArray[np.int32], is_eligible: NDArray[np.bool_]) -> str:
    """Why too few pairs can be held out, and a remedy, for a message."""
    identical, twins = int((~is_eligible).sum()), int((np.bincount(groups)[groups] > 1).sum())
    usable = f"of the {len(groups):,} usable pairs"
    if identical and (identical >= twins or not is_eligible.any()):
        return f"both sides are identical in {identical:,} {usable}; add translated text"
    if twins:
        return (
            f"{twins:,} {usable} have a twin (a pair with {TWIN_DEFINITION}); add more varied text"
        )
    return "there is only one usable pair; add more text"


def choose_held_out(
    groups: NDArray[np.int32],
    hashes: NDArray[np.uint64],
    is_eligible: NDArray[np.bool_],
    count: int,
) -> NDArray[np.intp]:
    """The indices of up to `count` eligible pairs, whose whole groups must leave training.

    The pairs' `hashes` decide, so the choice does not depend on the order of the lines.
    """
    sizes = np.bincount(groups)
    draws = np.zeros(len(sizes), np.uint64)
    np.bitwise_xor.at(draws, groups, hashes)  # the least hash would favour large groups
    eligible = np.bincount(groups[is_eligible], minlength=len(sizes))
    quotas = _quotas(sizes, eligible, draws, count)

    members = np.flatnonzero(is_eligible & (quotas > 0)[groups])
    members = members[np.lexsort((hashes[members], groups[members]))]
    ranks = np.arange(len(members)) - np.searchsorted(groups[members], groups[members])
    return members[ranks < quotas[groups[members]]]


def _quotas(
    sizes: NDArray[np.intp], eligible: NDArray[np.intp], draws: NDArray[np.uint64], count: int
) -> NDArray[np.intp]:
    """How many pairs each group gives to the validation text."""
    total, quotas, missing = int(sizes.sum()), np.zeros_like(sizes), count
    most = max(1, count // _ASKED_PER_GROUP)

    # Small groups are taken whole, which wastes no pair.
    small = np.flatnonzero((eligible == sizes) & (sizes <= min(most, _SMALL_GROUP)))
    for group in small[np.argsort(draws[small])]:
        if sizes[group] <= missing:
            quotas[group] = sizes[group]
            missing -= sizes[group]
        if not missing:
            return quotas

    # The others give some of their pairs, and the rest of them is unused. The smallest go first.
    others = np.flatnonzero((eligible > 0) & (quotas == 0))
    spare = min(_MOST_UNUSED * total, total - count - 1)
    for group in others[np.lexsort((draws[others], sizes[others]))]:
        quota = min(eligible[group], most, missing)
        spare -= sizes[group] - quota
        is_last_resort = missing == count and 2 * sizes[group] <= total
        if not missing or (spare < 0 and not is_last_resort):
            break
        quotas[group] = quota
        missing -= quota

    while (largest := quotas.max()) > max(1, quotas.sum() / _FOUND_PER_GROUP):
        quotas[quotas == largest] -= 1
    return quotas

"""Which language a text is in."""

import copy
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from orchestrator.corpora import profiles
from orchestrator.languages import Direction, Pair, closest, primary

Samples = Mapping[str, Sequence[str]]  # sentences, by language

NO_LANGUAGE = "zxx"  # py3langid's label for numbers, code and noise

_CONFIDENT = 0.7
_EXPECTED_ODDS = 20  # how much likelier an expected language is than another, before any text
_MAX_SAMPLES = 1000  # sentences a language
_OTHER = "und"  # any language that the caller did not ask about

# How much a profile trusts its samples. Any more, and it recognises their topic, with confidence.
_WEIGHT = 0.04
_ONE_SIDED_WEIGHT = 0.01  # against a variety without samples, which would lose all of that topic


class Identifier:
    """Chooses among `languages` with py3langid, which learns what it lacks from `samples`.

    Samples are used only if py3langid does not know one of the languages, or has one label for
    two of them, such as `pt-BR` and `pt-PT`. A language that it does not know, and that has no
    samples, is never chosen.
    """

    def __init__(self, languages: Iterable[str], samples: Samples | None = None) -> None:
        labels = {code: _label(code) for code in languages}
        self._by_script: dict[str, list[str]] = {}  # languages that py3langid is blind to
        if None not in labels.values() and len(set(labels.values())) == len(labels):
            self._codes = {label: code for code, label in labels.items()}
            self._model = copy.copy(profiles.stock_model())
            if 0 < len(self._codes) < len(self._model.labels):  # narrowing copies its table
                self._model.set_languages(list(self._codes))
        else:
            self._model = _extended_model(labels, samples or {})
            self._codes = {code: code for code in self._model.labels if code != _OTHER}
            for code, sentences in (samples or {}).items():
                text = " ".join(sentences[:20])
                if code in labels and not labels[code] and profiles.is_blind_to(text):
                    self._by_script.setdefault(_script(text), []).append(code)

    def knows(self, code: str) -> bool:
        return primary(code) in map(primary, self._codes.values())

    def probabilities(self, text: str) -> dict[str, float]:
        """Each language's probability, the likeliest first. The rest to 1 is any other's."""
        if self._by_script and (writers := self._by_script.get(_script(text))):
            return dict.fromkeys(writers, 1 / len(writers))
        ranked = self._model.rank(text)
        return {self._codes[name]: share for name, share in ranked if name in self._codes}

    def best(self, text: str) -> tuple[str | None, float]:
        """The likeliest language and its probability, which varieties that look alike share."""
        return next(iter(self.probabilities(text).items()), (None, 0.0))

    def surely(self, text: str, threshold: float = _CONFIDENT) -> str | None:
        """The text's language without script or region, if its probability reaches `threshold`."""
        totals: dict[str, float] = {}
        for code, probability in self.probabilities(text).items():
            totals[primary(code)] = totals.get(primary(code), 0) + probability
        return next((language for language, total in totals.items() if total >= threshold), None)


class Detector:
    """Chooses among all languages that py3langid knows, and leans towards the `expected` ones."""

    def __init__(self, expected: Iterable[str], samples: Samples | None = None) -> None:
        self._odds = dict.fromkeys(expected, _EXPECTED_ODDS)
        taken = set(map(_label, self._odds))
        others = [label for label in profiles.stock_model().labels if label not in taken]
        self._identifier = Identifier([*self._odds, *others], samples)

    def probabilities(self, text: str) -> dict[str, float]:
        """Each language's probability, the likeliest first."""
        shares = self._identifier.probabilities(text)
        weights = Counter({code: share * self._odds.get(code, 1) for code, share in shares.items()})
        total = weights.total()
        return {code: weight / total for code, weight in weights.most_common()}


def samples_of(held_out: Mapping[str, Mapping[Direction, Sequence[Pair]]]) -> dict[str, list[str]]:
    """Each language's validation sentences, once each. Test text must inform no choice."""
    samples: dict[str, dict[str, None]] = {}
    for direction, pairs in held_out["valid"].items():
        for side, code in enumerate(direction):
            samples.setdefault(code, {}).update(dict.fromkeys(pair[side] for pair in pairs))
    return {code: list(sentences) for code, sentences in samples.items()}


def is_known(code: str) -> bool:
    """Whether the language can be identified without samples."""
    return _label(code) is not None


@cache
def _label(code: str) -> str | None:
    """What py3langid calls the language: `no` for `nb`."""
    labels = profiles.stock_model().labels
    return primary(code) if primary(code) in labels else closest(code, labels)


def _script(text: str) -> str:
    """The script of most of the letters, as their Unicode names begin: `THAANA`."""
    scripts = Counter(unicodedata.name(c, "").partition(" ")[0] for c in text if c.isalpha())
    return max(scripts, key=scripts.__getitem__, default="")


def _extended_model(labels: Mapping[str, str | None], samples: Samples) -> Any:
    """A model whose classes are the codes in `labels`."""
    columns: list[tuple[str, profiles.Profile]] = []
    for code, label in labels.items():
        varieties = [other for other in labels if label and labels[other] == label]
        sentences = samples.get(code)
        if sentences and varieties != [code]:
            weight = _WEIGHT if all(map(samples.get, varieties)) else _ONE_SIDED_WEIGHT
            step = math.ceil(len(sentences) / _MAX_SAMPLES)
            columns.append((code, profiles.fit_profile(tuple(sentences[::step]), weight)))
        elif label:
            columns += [(code, profile) for profile in profiles.stock_profiles(label)]
    if labels.keys() - {code for code, _ in columns}:
        # Text in a language that has no profile must not pass for the least unlike of the rest.
        others = [name for name in profiles.stock_model().labels if name not in labels.values()]
        columns += [(_OTHER, p) for name in others for p in profiles.stock_profiles(name)]
    return profiles.model_with(columns)

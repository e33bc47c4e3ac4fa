"""Which language a caller's text is in: one of the model's, another one, or too hard to tell."""

from collections.abc import Sequence

from orchestrator.corpora.identification import NO_LANGUAGE
from orchestrator.languages import primary
from orchestrator.serving.live import Served
from orchestrator.serving.protocol import Detection

# Chosen on Tatoeba's sentences and on their first two words. It takes more to call a text foreign,
# because that leaves it untranslated.
_SURE = 0.7
_SURELY_FOREIGN = 0.9


def detect(served: Served, text: str, target: str | None = None) -> Detection:
    """A text's language. Where that cannot be told, a guess at a source other than `target`."""
    vocabulary, listed = served.translator.lineage.vocabulary, served.listed_codes
    shares = served.detector.probabilities(text) if any(map(str.isalpha, text)) else {}
    known = [code for code in shares if code in listed]
    foreign = [code for code in shares if code not in listed and code != NO_LANGUAGE]

    # Varieties such as pt-BR and pt-PT look alike, and so share their probability.
    varieties = [code for code in known if primary(code) == primary(known[0])]
    if (share := sum(shares[code] for code in varieties)) >= _SURE:
        source = next((code for code in varieties if code in vocabulary.sources), None)
        return _sure(listed[source or varieties[0]], share, is_supported=bool(source))
    if sum(shares[code] for code in foreign) >= _SURELY_FOREIGN:
        return _sure(foreign[0], shares[foreign[0]], is_supported=False)

    sources = [code for code in vocabulary.sources if code != target] or vocabulary.sources
    half = sum(shares.get(code, 0) for code in vocabulary.sources) / 2
    guess = next((code for code in sources if shares.get(code, 0) > half), sources[0])
    return Detection(language=listed[guess], confidence=0, sure=False, supported=True)


def detect_in_list(served: Served, texts: Sequence[str], target: str) -> list[Detection]:
    """Each text's language. For one that is too short to tell, the guess is that of the list."""
    detections = [detect(served, text, target) for text in texts]
    if len(texts) < 2 or all(detection.sure for detection in detections):
        return detections
    whole = detect(served, " ".join(texts), target)
    guess = whole.model_copy(update={"confidence": 0, "sure": False})
    return [detection if detection.sure else guess for detection in detections]


def _sure(language: str, probability: float, is_supported: bool) -> Detection:
    confidence = round(100 * probability, 1)
    return Detection(language=language, confidence=confidence, sure=True, supported=is_supported)

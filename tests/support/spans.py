"""Random protected spans in random sentences."""

import random
import string

import toy


def _name(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 8)))


MAKERS = [
    lambda c: f"{{{_name(c)}}}",
    lambda c: f"{{{{{_name(c)}}}}}",
    lambda c: f"${{{_name(c)}}}",
    lambda c: f"%({_name(c)})s",
    lambda c: f"%{c.randint(1, 9)}$s",
    lambda c: f"{{{_name(c)}, number, integer}}",
    lambda c: f"https://{_name(c)}.example/{_name(c)}?q={c.randint(1, 99)}",
    lambda c: f"{_name(c)}@{_name(c)}.example",
    lambda c: f"/usr/{_name(c)}/{_name(c)}.conf",
    lambda c: f"C:\\{_name(c)}\\{_name(c)}.txt",
    lambda c: f"`{_name(c)} --{_name(c)}`",
    lambda c: f"{_name(c)[:2].upper()}-{c.randint(10_000, 99_999)}",
    lambda c: str(c.randint(10**7, 10**8)),
    lambda c: c.choice(["50 µg", "−20", "≥ 5", "½", "m²", "₹450", "Łódź", "東京", "👩‍🔬", "🎉"]),
]


def sentences(seed, count, language="en"):
    """Pairs of a sentence and the spans in it. A span may occur twice."""
    chance = random.Random(seed)
    for _ in range(count):
        words = chance.sample(toy.WORDS[language], chance.randint(3, 6))
        spans = [chance.choice(MAKERS)(chance) for _ in range(chance.randint(1, 3))]
        if chance.random() < 0.2:
            spans.append(spans[0])
        for span in spans:
            words.insert(chance.randint(0, len(words)), span)
        yield " ".join(words), spans


def check_spans(model, source, target, seed=0, count=12):
    """Each span is in the output as often as it went in. Returns the share without a warning."""
    cases = list(sentences(seed, count))
    results = model.translate_with_warnings(
        [text for text, _ in cases], source=source, target=target
    )
    for (text, spans), result in zip(cases, results, strict=True):
        for span in spans:
            assert result.text.count(span) == text.count(span), (text, result)
    return sum(not result.warnings for result in results) / count

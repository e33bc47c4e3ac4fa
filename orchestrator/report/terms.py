"""The report's glossary. A page explains the terms that it uses, and no others."""

import re
from html import unescape
from typing import NamedTuple

from orchestrator.report.wording import OUTCOMES


class Term(NamedTuple):
    name: str
    pattern: str  # a regular expression that finds it in the page's text
    meaning: str
    anchor: str = ""


_TERMS = [
    Term(
        "Direction",
        "direction",
        "From one language into another: en-cs is English into Czech.",
    ),
    Term(
        "Base, episode, version",
        "version",
        "The base is the model that all else starts from. An episode teaches it languages or text. "
        "A version is its parent with what one episode learned, which is called its overlay and "
        "whose size is under “Added”. @2 is version 2.",
    ),
    Term("Built on", "built on", "The episodes whose weights this one started from."),
    Term("Method", "method", "How the episode was trained, by its name in a plan."),
    Term(
        "Retention",
        "retention",
        "With exact retention, the trained directions that an episode does not train again run "
        "without its overlay, and so cannot change. With other kinds they can.",
    ),
    Term(
        "Gate, production",
        "gate",
        "The gate is the limits that a version must meet to go into production, which is the "
        "version that is served. A refused version stays in the store.",
    ),
    Term(
        "Not scored",
        "not scored",
        "The gate had nothing to judge: the version is an imported base without validation text, "
        "or only adds pairs to the memory.",
    ),
    Term(
        "Translation memory",
        "translation memory",
        "Reviewed pairs. A text that is among them comes back as it was written, and near matches "
        "steer the model. Scored text and its twins are hidden in it, and all other scores are "
        "the model's alone.",
    ),
    Term(
        "Confidence",
        "confidence",
        "Each translation's estimate of its own chrF, tried on lines that it was not fitted to. "
        "Spearman is 1 if it ranks them as their chrF does, and 0 if by chance. “Caught” is how "
        "much of the worst tenth is in the least sure fifth; by chance that is 20%.",
    ),
    Term(
        "Forced",
        "forced|by force",
        "A user overruled the gate with --force. Later episodes build on such a version.",
    ),
    Term(
        "Not enforced",
        "not enforce",
        "The plan has enforce: false, so its versions are promoted whatever the gate says.",
    ),
    Term(
        "Undecided",
        "undecided",
        "The text is too little to tell whether the limit is met, which holds a version back as a "
        "miss does.",
    ),
    Term("Waived", "waived", "The plan exempts the direction from this limit."),
    Term(
        "Validation text",
        "validation",
        "Translated lines that were kept out of training, to choose settings and to judge by. They "
        "are usually much like the training text, and say little about any other.",
    ),
    Term("Test text", r"\btest\b", "Translated lines that are scored, and decide nothing."),
    Term(
        "Held-out corrections",
        "held-out corrections",
        "Post-edits that were kept out of training, to show whether the others were learned from.",
    ),
    Term(
        "General text",
        "general (text|sentences)",
        "Text unlike the training text, which shows what a direction has forgotten. Lingraft's own "
        "is English sentences that a language model wrote, and has no reference translations.",
    ),
    Term(
        "Estimated chrF change",
        "estimated chrF",
        "The chrF gained or lost on general text, estimated without references. It is no "
        "measurement of chrF; for one, give lingraft evaluate translated text of your own.",
    ),
    Term(
        "Specialist",
        "specialist",
        "An episode that its plan lets forget general text. What it loses there is not judged.",
    ),
    Term(
        "Scaled",
        "scaled",
        "The learned difference from the earlier weights was multiplied by this number, from 0 to "
        "1. A smaller one learns less and forgets less.",
    ),
    Term(
        "BLEU, chrF",
        "BLEU|chrF",
        "How closely the output matches a reference translation, by words and by characters, from "
        "0 to 100. Only scores on the same text can be compared.",
        "bleu",
    ),
    Term(
        "Against, changed",
        r"\bAgainst\b.*\bChanged\b",
        "The earlier version that translated the same lines, and how many of the lines now come "
        "out differently. 20.0 → 25.0 is that version's score and then this one's.",
    ),
    Term(
        "p, within chance",
        r"\bp [=<]",
        "How often the luck of which lines were scored would give such a difference, found by "
        "resampling the lines. From 0.05 upwards it is within chance: the text is too little to "
        "show a difference, which does not show that there is none.",
    ),
    Term(
        "One-sided",
        "one-sided",
        "This p asks only whether anything was lost, and is about half of the usual one.",
    ),
    Term(
        "May have lost up to",
        "may have lost up to",
        "The true loss in BLEU is at most this, with 90% confidence.",
    ),
    Term(
        "BLEU without a model",
        "without a model",
        "The better score of copying the source, and of answering with the translation of the most "
        "similar training sentence. A new direction must clearly beat it.",
    ),
    Term(
        "Zero-shot",
        "zero-shot",
        "A direction that had no training text. It is served directly or as a pivot, whichever "
        "scored better.",
    ),
    Term(
        "Pivot, via",
        r"pivot|\bvia\b",
        "Translated in two steps through a third language: “via en” goes through English.",
    ),
    Term(
        "Spans, intact",
        r"\bspans?\b|intact",
        "Spans are numbers, placeholders, addresses and rare characters. Intact is the share of "
        "the lines with spans that kept them all.",
    ),
    Term("Looping", r"\bloop", "Output that repeats itself."),
    Term(
        "int8, float16, bfloat16",
        "served in",
        "Smaller number formats for the weights. The scores are of the format that is served.",
    ),
    Term(
        "Validation loss, step",
        "validation loss",
        "How badly the model predicts the validation text's translations; lower is better. A step "
        "is one update of the weights.",
    ),
    Term(
        "Probe",
        r"\bprobe\b",
        "A short fine-tuning that shows which weights the new language wants to move.",
    ),
    Term(
        "Mask, pruned",
        r"\bmask\b|\bpruned\b",
        "The mask is the weights that an episode took over and trained. Pruned is their share of "
        "the matrices. In its table, q, k, v and o are an attention's query, key, value and "
        "output, and ffn is the feed-forward block.",
    ),
    Term(
        "bvp, a, b",
        r"\bbvp\b",
        "The method bvp takes the weights that are both among the a% smallest and among the b% "
        "that a short fine-tuning moved most. A larger b takes more.",
    ),
    Term(
        "Trial",
        r"\btrials?\b",
        "One combination of an episode's settings. There are several where the plan has tune.",
    ),
    Term(
        "Tolerance",
        "tolerance",
        "A smaller overlay wins if it is at most this much BLEU behind the best trial.",
    ),
    Term(
        "Worst old direction",
        "worst old direction",
        "Of the directions that the episode did not train, the BLEU change of the one that fared "
        "worst.",
    ),
    *(
        Term(f"Outcome: {outcome}", f"outcome:{outcome}", meaning, outcome)
        for outcome, meaning in OUTCOMES.items()
    ),
]
_TRANSLATIONS = re.compile(r"<td [^>]*dir=.*?</td>", re.DOTALL)
_OUTCOME_LINK = re.compile(r'<a href="#([a-z]+)">')


def terms_in(html: str) -> list[Term]:
    """The terms that a page uses, outside the translated sentences that it quotes."""
    unquoted = _OUTCOME_LINK.sub(r" outcome:\1 ", _TRANSLATIONS.sub(" ", html))
    text = " ".join(unescape(re.sub("<[^<>]*>", " ", unquoted)).split())
    return [term for term in _TERMS if re.search(term.pattern, text, re.IGNORECASE)]

"""Stored figures in words, for the report and the terminal alike."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.store.records import Forgetting, Score, Trial, Version

NOT_MEASURED = "not measured"
_CHANCE = 0.05  # a p-value from here upwards is within chance

OUTCOMES = {
    "chosen": "It became the version.",
    "finished": "It trained to the end, and another was chosen.",
    "stopped": "It was ended early to save time, because its validation loss trailed the best "
    "trial's. It has no BLEU.",
    "forgets": "It was not trained, because its mask alone harms an old direction too much.",
    "diverged": "Its loss stopped being a finite number, usually because its rate was too high.",
}

# Rules of thumb, best first: the least BLEU and chrF, and what output that has both is good for.
_USES = [
    (45, 65, "Good drafts, of which a reviewer will keep many; still review what you publish."),
    (30, 52, "Drafts for a translator to correct, not text to publish unread."),
    (18, 42, "Enough to get the gist, with errors in many sentences; not to be relied on."),
    (10, 30, "At best a hint of the topic; correcting it takes as long as translating anew."),
    (0, 0, "Not usable: names, numbers and common words alone can score this much."),
]
_FEW_SENTENCES = 100
_MUCH_LOOPING = 2  # percent


def what_it_is_good_for(score: Score) -> str:
    """A cautious reading of a score, in whole sentences. The lower of BLEU and chrF decides."""
    # chrF runs far lower in scripts without spaces, for which BLEU has another tokenizer.
    has_spaces = "tok:13a" in score.bleu_signature
    use = next(
        use
        for bleu, chrf, use in _USES
        if score.bleu >= bleu and (score.chrf >= chrf or not has_spaces)
    )
    sentences = [
        use,
        "This is a rule of thumb, and holds only for text like that which was scored.",
    ]
    if score.looping is not None and score.looping >= _MUCH_LOOPING:
        sentences.append(f"{score.looping:.0f}% of the outputs repeat themselves.")
    if score.sentences < _FEW_SENTENCES:
        sentences.append(f"A score on only {score.sentences} lines may be off by many points.")
    return " ".join(sentences)


def score_change(lost: float) -> str:
    """The points that were `lost` as a signed change, in which a gain is positive."""
    return f"{-lost:+.2f}".replace("-", "−") if round(lost, 2) else "0.00"


def figure(value: float) -> str:
    return f"{value:.2f}".replace("-", "−") if round(value, 2) else "0.00"


def p_equals(p_value: float) -> str:
    return f"p = {p_value:.3f}" if p_value >= 0.001 else "p < 0.001"


def is_beyond_chance(loss: Forgetting) -> bool:
    return (p_value := _p_value(loss)) is not None and p_value < _CHANCE


def significance(loss: Forgetting) -> str:
    if (p_value := _p_value(loss)) is None:
        return f"p {NOT_MEASURED}"
    words = p_equals(p_value) + (", one-sided" if loss.two_sided_p is None else "")
    return words if is_beyond_chance(loss) else f"{words}, within chance"


def _p_value(loss: Forgetting) -> float | None:
    """The two-sided p-value, or else an older record's one-sided one, which suits only a loss."""
    if loss.two_sided_p is not None:
        return loss.two_sided_p
    return loss.p_value if loss.bleu > 0 else None


def protection(version: Version) -> str | None:
    """What kept a version from forgetting general text, or that nothing did."""
    settings, sentences = version.settings, []
    if settings.get("specialist") == "true":
        sentences.append("It is a specialist: general text was neither protected nor judged.")
    elif settings.get("anchor") == "false":
        sentences.append("Its plan turned off the protection of general text.")
    if pairs := int(settings.get("general_pairs") or 0):
        sentences.append(f"{pairs:,} general sentences were mixed into its training.")
    if (scale := settings.get("overlay_scale")) is not None:
        share = float(scale)
        how = "kept whole" if share == 1 else f"scaled by {share:g}"
        sentences.append(f"What it learned was {how}.")
    return " ".join(sentences) or None


def uses(version: Version) -> list[str]:
    """What the trained directions are good for. Those with the same answer share a line."""
    directions = defaultdict(list)
    for name in map(str, version.trained):
        if score := version.assessment.scores["valid"].get(name):
            directions[what_it_is_good_for(score)].append(name)
    return [f"{', '.join(names)}: {use}" for use, names in directions.items()]


def varied_keys(trials: Sequence[Trial]) -> list[str]:
    """The settings in which trials differ, the one with the most values first."""
    counts = {key: len({trial.settings[key] for trial in trials}) for key in trials[0].settings}
    return sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])


def trial_name(trial: Trial, trials: Sequence[Trial]) -> str:
    """The settings that set a trial apart from the others, as in `b=50`."""
    varied = {key: trial.settings[key] for key in varied_keys(trials)}
    return trial.changed(settings=varied or trial.settings).label


def why_chosen(version: Version) -> str:
    """The rule of `episode/search.py` that decided among several trials."""
    trials = version.trials
    chosen = next(trial for trial in trials if trial.outcome == "chosen")
    scored = [trial for trial in trials if trial.bleu is not None]
    best = max(scored, key=lambda trial: trial.bleu or 0)
    behind = (best.bleu or 0) - (chosen.bleu or 0)
    rival = f"{trial_name(best, trials)} scored {behind:.2f} BLEU more"
    if len(scored) == 1:
        reason = "it is the only trial that trained to the end"
    elif not behind:
        reason = f"none of the {len(scored)} trials that finished has a higher validation BLEU"
        if sum(trial.bleu == chosen.bleu for trial in scored) > 1:
            reason += ", and a tie goes to the smaller overlay"
    elif version.settings.get("retention") == "exact":
        reason = f"it is the smallest overlay whose BLEU is within the plan's tolerance; {rival}"
    else:
        reason = f"{rival}, but harmed an old direction more than the gate allows"
    return f"{trial_name(chosen, trials)} was chosen because {reason}."

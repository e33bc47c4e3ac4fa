"""The data stage: an entry's vocabulary, its training text as token ids, and its held-out text."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.batches.tokens import Bitext, Sentences, read_tokens, write_tokens
from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.heldout import save_held_out
from orchestrator.episode.letters import missing_letters
from orchestrator.episode.pending import Pending
from orchestrator.episode.recipes import GLOSSARY, MONOLINGUAL
from orchestrator.errors import InputError
from orchestrator.languages import Direction, Pair
from orchestrator.methods.embeddings import Embeddings
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode
from orchestrator.progress import Progress, Watcher
from orchestrator.store.stages import Stage, Stages
from orchestrator.text import term_examples
from orchestrator.text.training import EXAMPLE_EVERY, SpanReplacer, StandInExamples
from orchestrator.vocabulary.framing import Framing
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.shown_terms import can_show_terms, encode_source
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.data_index import DataIndex, terms_folder

_VOCABULARY_SAMPLE = 500_000  # pairs
_NAMED_LETTERS = 40  # in a progress note
_TERM_EXAMPLES_PER_PAIR = 0.5  # in sampling, so that they are up to a third of a direction's text


def prepare(
    pending: Pending, start: Lineage, vocabulary_size: int, stages: Stages, watch: Watcher
) -> Stage:
    entry, seed = pending.entry, pending.plan.seed
    text = {
        key: [file.sha256 for file in files]
        for key, files in pending.sources.items()
        if not key.endswith((GLOSSARY, MONOLINGUAL))
    }
    selection = [
        (c.spec.pair, c.spec.used_directions, c.spec.columns, c.stats, *c.spec.selection.items())
        for c in pending.corpora
        if c.stats
    ]
    old, modular = start.vocabulary, pending.plan.base.modular
    if modular and not start.overlays:
        old = Vocabulary(framing=Framing(scheme="modular"))
    insists = bool(old.any_language) and insists_on_pieces(entry)
    corpora = [corpus for corpus in pending.corpora if corpus.spec.train]
    adds_letters = isinstance(entry, Base) or entry.method_class.adds_letters
    letters = missing_letters(old, corpora) if adds_letters else {}
    omits_terms = isinstance(entry, Episode) and not _shows_terms(entry, old)
    lacking, models = old.lacking(entry.parallel), dict[str, bytes]()
    options = {"modular": modular, "insists": insists, "letters": letters, "no terms": omits_terms}
    options["no prompt"] = needs_no_prompt(entry, old, lacking)
    in_force = [option for option in options.items() if option[1]]
    stage = stages.stage("data", start.key, text, selection, vocabulary_size, seed, *in_force)
    if stage.exists():
        return stage

    task = f"{entry.name}: vocabulary and tokens"
    sizes = [corpus.stats["train"].kept for corpus in corpora]
    total = sum(size + size // EXAMPLE_EVERY for size in sizes)
    watch(Progress(task, note="training SentencePiece"))
    examples = {corpus: StandInExamples(corpus.training_pairs(), seed) for corpus in corpora}
    # The languages of a shared base have one model; every other language has its own.
    for codes in [[code] for code in lacking] if start.overlays or modular else [lacking]:
        sentences = list(dict.fromkeys(_sample(examples, codes, seed)))
        model = train_sentencepiece(sentences, vocabulary_size)
        if insists or not old.spells_well(sentences, model):
            models |= dict.fromkeys(codes, model)
    vocabulary = old.grow(entry.parallel, models).with_letters(letters)
    if options["no prompt"]:
        vocabulary = vocabulary.without_prompt(entry.trained[0])
    vocabulary = vocabulary.telling_apart(entry.trained)

    counter, fitted, unknown = itertools.count(1), 0, dict[str, float]()

    def counted(pairs: Iterator[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            if (done := next(counter)) % 50_000 == 0:
                watch(Progress(task, done, total))
            yield pair

    with stage.building() as draft:
        for index, corpus in enumerate(corpora):
            folder, spec = draft / str(index), corpus.spec
            masked = map(
                SpanReplacer(vocabulary, spec.pair, spec.used_directions), corpus.training_pairs()
            )
            pairs = counted(examples[corpus].mixed_into(masked))
            if not (
                count := write_tokens(folder, spec.pair, spec.used_directions, pairs, vocabulary)
            ):
                raise InputError(f"{spec.train}: every pair is too long for the model")
            fitted += count
            for direction in spec.used_directions:
                counts = read_tokens(folder, spec.pair, direction, vocabulary).targets.counts(
                    vocabulary.size
                )
                vocabulary = vocabulary.with_outputs(direction.target, counts.nonzero()[0].tolist())
                if (
                    share := counts[vocabulary.target_tokenizer(direction.target).unknown]
                    / counts.sum()
                ) > 0.005:
                    unknown[direction.target] = share
        vocabulary, with_terms = _write_term_examples(
            [] if omits_terms else corpora, vocabulary, seed, draft
        )
        vocabulary.save(draft, start.vocabulary)
        save_held_out(pending.corpora, pending.general, draft)
        listed = [(corpus.spec.pair, corpus.spec.used_directions) for corpus in corpora]
        DataIndex(corpora=listed, term_examples=with_terms).save(draft)
    rows = sum(map(vocabulary.rows_of, lacking)) if modular else vocabulary.size - old.size
    note = f"{rows:,} new rows"
    for code, by_tokenizer in letters.items():
        note += f"; {code} gets the letters {_listed(sorted(set().union(*by_tokenizer.values())))}"
    for code in (code for code in lacking if code not in models):
        note += f"; the checkpoint's tokenizer spells {code} well enough"
    note += f"; {total - fitted:,} pairs are too long for the model" if fitted < total else ""
    for code, share in unknown.items():
        note += f"; warning: {share:.1%} of the {code} tokens are <unk>, which is not taught"
    watch(Progress(task, total, total, note, finished=True))
    return stage


def _shows_terms(episode: Episode, old: Vocabulary) -> bool:
    """Post-edits keep the skill up, but are too few to teach it."""
    is_too_late = episode.continues and not any(
        old.covers(direction) and old.reads_terms(direction) for direction in episode.parallel
    )
    return episode.shown_terms and not is_too_late


def _write_term_examples(
    corpora: Sequence[Corpus], vocabulary: Vocabulary, seed: int, stage: Path
) -> tuple[Vocabulary, list[tuple[Direction, float]]]:
    """Returns the vocabulary that reads their terms, and each folder's direction and weight."""
    written: list[tuple[Direction, float]] = []
    for corpus, direction in ((c, d) for c in corpora for d in c.spec.used_directions):
        if not can_show_terms(vocabulary, direction):
            continue
        reading = vocabulary.with_terms(direction)
        if not (text := _term_examples(corpus, direction, reading, seed)):
            continue
        text.append_to(terms_folder(stage, len(written)))
        weight = _TERM_EXAMPLES_PER_PAIR * corpus.stats["train"].kept / len(text)
        written.append((direction, min(weight, 1.0)))
        rows = text.targets.counts(vocabulary.size).nonzero()[0].tolist()
        vocabulary = reading.with_outputs(direction.target, rows)
    return vocabulary, written


def _term_examples(
    corpus: Corpus, direction: Direction, vocabulary: Vocabulary, seed: int
) -> Bitext:
    """The examples from evenly spaced pairs of a corpus, as far as they fit the model."""
    step = -(-corpus.stats["train"].kept // term_examples.MAX_PAIRS)
    sample = itertools.islice(corpus.training_pairs(), 0, None, step)
    turned = sample if direction == corpus.spec.pair else ((b, a) for a, b in sample)
    pairs = list(map(SpanReplacer(vocabulary, direction, [direction]), turned))
    normalize_punctuation = punctuation_normalizer(vocabulary, direction.source)
    writer, room = vocabulary.target_tokenizer(direction.target), vocabulary.room(direction)
    encoded = (
        (encode_source(vocabulary, direction, normalize_punctuation(source)), writer.encode(target))
        for source, target in term_examples.term_examples(pairs, direction, seed)
    )
    fitting = [pair for pair in encoded if max(map(len, pair)) <= room]
    sources, targets = (Sentences.of([pair[side] for pair in fitting]) for side in (0, 1))
    return Bitext(direction, sources, targets)


def _listed(letters: Sequence[str]) -> str:
    named, others = " ".join(letters[:_NAMED_LETTERS]), len(letters) - _NAMED_LETTERS
    return f"{named} and {others:,} more" if others > 0 else named


def insists_on_pieces(entry: Base | Episode) -> bool:
    """Whether an entry's new languages get pieces however well the checkpoint spells them."""
    trains_only_rows = isinstance(entry, Episode) and entry.method_class is Embeddings
    return bool(entry.vocabulary_size) or trains_only_rows


def needs_no_prompt(entry: Base | Episode, old: Vocabulary, new: Sequence[str]) -> bool:
    """Whether it trains one direction of a T5, into a `new` language and on weights of its own.

    The prompt can be half of a short source's tokens.
    """
    is_apart = isinstance(entry, Episode) and entry.effective_retention == "exact"
    is_prompted = old.framing.scheme == "prompt"
    return is_apart and is_prompted and len(entry.trained) == 1 and entry.trained[0].target in new


def _sample(
    corpora: Mapping[Corpus, StandInExamples], codes: Sequence[str], seed: int
) -> Iterator[str]:
    """The sides that are in one of the languages, from an equal share of each corpus."""
    generator = random.Random(seed)
    relevant = [corpus for corpus in corpora if set(corpus.spec.pair) & set(codes)]
    for corpus in relevant:
        sides = [side for side, code in enumerate(corpus.spec.pair) if code in codes]
        share = _VOCABULARY_SAMPLE / len(relevant) / corpus.stats["train"].kept
        for pair in corpora[corpus].mixed_into(corpus.training_pairs()):
            if generator.random() < share:
                yield from (pair[side] for side in sides)

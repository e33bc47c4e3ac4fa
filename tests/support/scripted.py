"""The text layer around a model that is a function from a plain sentence to its hypotheses."""

from functools import cache

from orchestrator.languages import Direction
from orchestrator.text.layer import Text, TextLayer
from orchestrator.text.rules import TextRules
from orchestrator.text.search import Hypothesis
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.vocabulary.vocabulary import Vocabulary

EN_DE = Direction("en", "de")
_VISIBLE_MARKS = str.maketrans("\x01\x02\x03", "<=>")


@cache
def small_vocabulary():
    """It has printable ASCII and ä, ö and ü, and spells all else in bytes."""
    text = ["".join(map(chr, range(32, 127))) + "äöü"] * 9
    return Vocabulary().grow([EN_DE], dict.fromkeys(EN_DE, train_sentencepiece(text, 400)))


def ask(text, model, format="text", reads_terms=False, **rules):
    """A translation and its warnings. `?` is <unk>, and a shown term reads `< cart= Korb>`."""
    vocabulary = small_vocabulary().with_terms(EN_DE) if reads_terms else small_vocabulary()
    tokenizer = vocabulary.source_tokenizer("en")
    [question_mark] = tokenizer.encode("a?")[-1:]

    def rows(output):
        return [
            tokenizer.unknown if row == question_mark else row for row in tokenizer.encode(output)
        ]

    def search(queries):
        beams = (model(tokenizer.decode(query.ids).translate(_VISIBLE_MARKS)) for query in queries)
        return [[Hypothesis(rows(output), -1) for output in beam] for beam in beams]

    texts = [Text(text, format, TextRules(**rules))]
    [result] = TextLayer(vocabulary, EN_DE).translate(texts, search, 1)
    return result.candidates[0], list(result.warnings)


def script(answers):
    """A model that knows these sentences and no others. A bar parts the hypotheses."""
    return lambda plain: answers[plain].split("|")

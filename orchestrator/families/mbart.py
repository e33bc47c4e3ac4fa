"""mBART-50."""

from orchestrator.families.bart import Bart
from orchestrator.families.vocabularies import Checkpoint, coded_vocabulary
from orchestrator.vocabulary.vocabulary import Vocabulary


class MBart(Bart):
    title = "mBART-50"
    normalises_embeddings = True

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        checkpoint.require_tokenizer("MBart50Tokenizer")
        tags = checkpoint.tokenizer.lang_code_to_id
        return coded_vocabulary(checkpoint, checkpoint.adopted(), tags, countries=False)

"""Small checkpoints of the real classes, with the real tokenizer classes and file layouts."""

import io
import json

import sentencepiece
import torch
import transformers as hf
from toy import WORDS

BART = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "max_position_embeddings": 128,
    "scale_embedding": True,
    "init_std": 0.15,
}
FAIRSEQ = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}


def spm(path, codes, kind="unigram", vocab_size=120, **options):
    text = [" ".join(WORDS[code]) for code in codes] + ["translate English to German: </> _XX s"]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text * 3),
        model_writer=model,
        model_type=kind,
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(3, len(processor))]


def vocab(path, pieces):
    path.write_text(json.dumps({piece: row for row, piece in enumerate(dict.fromkeys(pieces))}))
    return str(path)


def mbart(raw, **config):
    spm(raw / "sentencepiece.bpe.model", ["en", "de"])
    tokenizer = hf.MBart50Tokenizer.from_pretrained(raw)
    config = hf.MBartConfig(vocab_size=len(tokenizer), **BART, **FAIRSEQ, **config)
    return hf.MBartForConditionalGeneration(config), tokenizer


def nllb(raw, **options):
    pieces = spm(raw / "bpe.model", ["en", "de"], "bpe")
    merges = [
        (p[:i], p[i:]) for p in pieces for i in range(1, len(p)) if {p[:i], p[i:]} <= {*pieces}
    ]
    rows = {piece: row for row, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces])}
    tokenizer = hf.NllbTokenizer(vocab=rows, merges=merges, **options)
    config = hf.M2M100Config(vocab_size=len(tokenizer) + 2, **BART, **FAIRSEQ)
    return hf.M2M100ForConditionalGeneration(config), tokenizer


def m2m(raw):
    pieces = spm(raw / "spm", ["en", "de"], "bpe")
    rows = vocab(raw / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
    tokenizer = hf.M2M100Tokenizer(rows, str(raw / "spm"))
    config = hf.M2M100Config(vocab_size=len(pieces) + 4 + 100 + 8, **BART, **FAIRSEQ)
    return hf.M2M100ForConditionalGeneration(config), tokenizer


def marian(raw, tags=(), split=False):
    read, written = spm(raw / "source.spm", ["en"]), spm(raw / "target.spm", ["de", "fr"])
    if split:
        read, written = (["</s>", "<unk>", "<pad>", *side] for side in (read, written))
    else:
        read = written = list(dict.fromkeys(["</s>", "<unk>", *tags, *read, *written, "<pad>"]))
    tokenizer = hf.MarianTokenizer(
        str(raw / "source.spm"),
        str(raw / "target.spm"),
        vocab(raw / "vocab.json", read),
        vocab(raw / "target_vocab.json", written) if split else None,
        source_lang="en",
        target_lang="mul" if tags else "de",
        separate_vocabs=split,
    )
    config = hf.MarianConfig(
        vocab_size=len(read),
        decoder_vocab_size=len(written),
        share_encoder_decoder_embeddings=not split,
        activation_function="swish",
        eos_token_id=0,
        pad_token_id=read.index("<pad>"),
        decoder_start_token_id=read.index("<pad>"),
        **BART,
    )
    model = hf.MarianMTModel(config)
    model.generation_config.bad_words_ids = [[config.pad_token_id]]
    return model, tokenizer


def t5(raw, untied=False):
    spm(raw / "spiece.model", ["en", "de"], pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = hf.T5Tokenizer.from_pretrained(raw)
    config = hf.T5Config(
        vocab_size=len(tokenizer) + 28,
        d_model=32,
        d_kv=8,
        d_ff=48,
        num_layers=2,
        num_heads=2,
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_de": {"prefix": "translate English to German: "}},
        **({"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if untied else {}),
    )
    model = hf.T5ForConditionalGeneration(config)
    if untied:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 4)
    return model, tokenizer


def mt5(raw):
    model, tokenizer = t5(raw, untied=True)
    sizes = ("vocab_size", "d_model", "d_kv", "d_ff", "num_layers", "num_heads")
    multilingual = hf.MT5ForConditionalGeneration(
        hf.MT5Config(**{key: getattr(model.config, key) for key in sizes})
    )
    multilingual.lm_head.weight = model.lm_head.weight
    return multilingual, tokenizer


# How to build each, and how transformers itself is asked for English to German.
FAMILIES = {
    "mbart": (mbart, {"source": "en_XX", "tag": "de_DE"}),
    "mbart-untied": (
        lambda raw: mbart(raw, tie_word_embeddings=False),
        {"source": "en_XX", "tag": "de_DE"},
    ),
    "nllb": (nllb, {"source": "eng_Latn", "tag": "deu_Latn"}),
    "nllb-legacy": (
        lambda raw: nllb(raw, legacy_behaviour=True),
        {"source": "eng_Latn", "tag": "deu_Latn"},
    ),
    "m2m": (m2m, {"source": "en", "tag": "__de__"}),
    "marian": (marian, {}),
    "marian-tagged": (
        lambda raw: marian(raw, tags=[">>deu<<", ">>fra<<", ">>deu_Latn<<"]),
        {"prefix": ">>deu<< "},
    ),
    "marian-split": (lambda raw: marian(raw, split=True), {}),
    "t5": (t5, {"prefix": "translate English to German: "}),
    "mt5": (mt5, {"prefix": "translate English to German: "}),
    "t5-untied": (lambda raw: t5(raw, untied=True), {"prefix": "translate English to German: "}),
}


class Reference:
    """A checkpoint as transformers runs it, from English to German."""

    def __init__(self, name, source=None, tag=None, prefix=""):
        self.model = hf.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
        self.tokenizer = hf.AutoTokenizer.from_pretrained(name)
        if source:
            self.tokenizer.src_lang = source
        self._prefix = prefix
        self._tag = self.tokenizer.convert_tokens_to_ids(tag) if tag else None
        self.start = [self.model.config.decoder_start_token_id, *([self._tag] if tag else [])]

    def ids(self, text):
        return self.tokenizer(self._prefix + text).input_ids

    def greedy(self, text, limit=100):
        output = self.model.generate(
            torch.tensor([self.ids(text)]),
            forced_bos_token_id=self._tag,
            num_beams=1,
            max_new_tokens=limit,
        )
        return self.tokenizer.decode(output[0, len(self.start) :], skip_special_tokens=True)


def save(family, folder, english, german):
    """Build a checkpoint, and teach it enough German that its output is words and has an end."""
    build, request = FAMILIES[family]
    (raw := folder.with_name("raw")).mkdir()
    torch.manual_seed(0)
    model, tokenizer = build(raw)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.3)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    reference = Reference(folder, **request)
    model, tokenizer = reference.model, reference.tokenizer
    tokenizer.tgt_lang = request.get("tag", "").strip("_")
    optimizer = torch.optim.Adam(
        [p for name, p in model.named_parameters() if "positions" not in name], 0.01
    )
    for start in [*range(0, 480, 8)] * 2:
        sources = tokenizer.pad(
            {"input_ids": [*map(reference.ids, english[start : start + 8])]}, return_tensors="pt"
        )
        words = tokenizer(text_target=german[start : start + 8], add_special_tokens=False).input_ids
        rows = [torch.tensor([*reference.start, *ids, tokenizer.eos_token_id]) for ids in words]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        logits = model(**sources, decoder_input_ids=labels[:, :-1].clamp(min=0)).logits
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels[:, 1:]).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return reference

"""How each family's own files are read: its codes, its added tokens and its licence."""

import json
from unittest import mock

import checkpoints
import pytest
import torch
import toy
import transformers as hf
from mlflow import MlflowClient
from tokenizers import Tokenizer
from toy import corpus, episode, run_here
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

import orchestrator
from orchestrator.cli.app import main
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.export.folders import export
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.entry import Base
from orchestrator.store.licences import Licence
from orchestrator.text.layer import Text
from orchestrator.tracking.experiment import tracking_uri
from orchestrator.tracking.mirror import mirror
from orchestrator.vocabulary.framing import Framing

TAGS = [f"<2{code}>" for code in "en de ca CA fr fr_CA zh zh_Hant Latn translate".split()]


def madlad(raw, **options):
    """As the published one: <unk>, <s> and </s> come first, and tags are ordinary pieces."""
    checkpoints.spm(
        raw / "spiece.model", ["en", "de"], user_defined_symbols=["\n", *TAGS], **options
    )
    tokenizer = hf.T5Tokenizer.from_pretrained(raw, extra_ids=0, pad_token="<s>")
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 2}
    markers = {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    kind = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = hf.T5Config(vocab_size=len(tokenizer), **sizes, **markers, **kind)
    model = hf.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 4)
    return model, tokenizer


def saved(folder, build, added=(), **options):
    """An untrained checkpoint in `folder`/checkpoint."""
    (folder / "raw").mkdir()
    model, tokenizer = build(folder / "raw", **options)
    if added:
        codes = list(getattr(tokenizer, "lang_token_to_id", ()))  # the published M2M-100 has them
        tokenizer.add_tokens(codes, special_tokens=True)
        tokenizer.add_tokens(added)
        model.resize_token_embeddings(len(tokenizer) + 8, mean_resizing=False)
    for part in (model, tokenizer):
        part.save_pretrained(folder / "checkpoint")
    return tokenizer


def opened(folder, **keys):
    return PretrainedModel.open(Base(pretrained="checkpoint", **keys), folder)


def spellings(vocabulary, codes):
    return {code: (name := vocabulary.find(code)) and vocabulary[name].spelling for code in codes}


def test_madlads_tags_steer_it_and_stay_out_of_the_text(tmp_path):
    reference, vocabulary = saved(tmp_path, madlad), opened(tmp_path).vocabulary
    assert set(vocabulary.targets) == {"en", "de", "ca", "fr", "fr-CA", "zh", "zh-Hant"}
    wanted = {"ca": "ca", "fr-FR": "fr", "fr-CA": "fr_CA", "zh-TW": "zh_Hant", "<2de>": "de"}
    assert spellings(vocabulary, wanted) == wanted
    reader = vocabulary.source_tokenizer("en")
    for code, tag in wanted.items():
        frame = vocabulary.frame(Direction("en", vocabulary.find(code)))
        assert frame.around(reader.encode("dog cat")) == reference(f"<2{tag}> dog cat").input_ids
    assert not {*reference.convert_tokens_to_ids(TAGS)} & {*reader.encode(" ".join(TAGS))}
    assert reader.encode("ж")[-1] == 0  # <unk>, where transformers gives </s>


def test_a_t5_that_can_spell_bytes_does(tmp_path):
    saved(tmp_path, madlad, byte_fallback=True, vocab_size=400)
    reader = opened(tmp_path).vocabulary.source_tokenizer("en")
    assert reader.decode(reader.encode("dog ж cat")) == "dog ж cat"


def test_madlad_translates_as_in_transformers_takes_a_language_and_exports(fresh):
    text = [toy.lines(fresh, f"train.{code}") for code in ("en", "de")]
    with mock.patch.dict(checkpoints.FAMILIES, madlad=(madlad, {"prefix": "<2de> "})):
        reference = checkpoints.save("madlad", fresh / "checkpoint", *text)
    text = corpus("en", "cs", ["train", "valid"], directions=["en-cs"])
    model = run_here(
        fresh, {"pretrained": "checkpoint"}, episode("cs", text, steps=40, method="delta")
    )
    assert model.version(2).assessment.scores["valid"]["en-cs"].chrf > 15
    vocabulary = Lineage.open(model.overlay_folders(2)).vocabulary
    assert vocabulary.frame(Direction("en", "cs")).before[1] >= len(reference.tokenizer)

    texts = toy.lines(fresh, "test.en")[:4]
    expected = [normalize(reference.greedy(text)) for text in texts]
    for layout, engine in (("transformers", "torch"), ("ctranslate2", "ctranslate2")):
        loaded = orchestrator.load("toy", store=fresh / "store", engine=engine)
        assert loaded.translate(texts, source="en", target="de", beam=1) == expected
        assert export(model, 2, "en", "de", layout, fresh / layout) == []
        exported = Tokenizer.from_file(str(fresh / layout / "tokenizer.json"))
        assert exported.encode(texts[0]).ids == reference.ids(texts[0])


def test_an_mt5_without_corpora_reads_english(tmp_path):
    saved(tmp_path, checkpoints.mt5)
    assert opened(tmp_path).vocabulary.sources == ["en"]


def test_prompts_name_a_variety_in_words_unless_the_base_is_from_before_that(tmp_path):
    saved(tmp_path, checkpoints.t5)
    framing, direction = opened(tmp_path).vocabulary.framing, Direction("zh-Hant", "es-419")
    wanted = "translate Chinese (Traditional) to Spanish (Latin America): "
    assert framing.prompt_for(direction) == wanted
    earlier = Framing.model_validate(framing.model_dump(exclude={"full_names"}))
    assert earlier.prompt_for(direction) == "translate Chinese (Hant) to Spanish (419): "


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
@pytest.mark.parametrize("family", ["t5", "nllb"])
def test_an_output_that_reaches_its_limit_is_called_cut(tmp_path, family, engine):
    torch.manual_seed(0)
    saved(tmp_path, getattr(checkpoints, family))
    translator = Translator.of(
        run_here(tmp_path, {"pretrained": "checkpoint"}), 1, EnginePool(engine)
    )
    [result] = translator.translate_texts([Text("dog cat")], Direction("en", "de"), beam=1)
    assert "cut" in [warning.kind for warning in result.warnings]  # a random model never ends


def test_marian_writes_brazilian_portuguese_where_it_has_a_tag_for_it(tmp_path):
    saved(tmp_path, checkpoints.marian, tags=[">>por<<", ">>pob<<", ">>zho<<", ">>zht<<"])
    wanted = {"pt-BR": "pob", "pt_br": "pob", "pt": "por", "pt-PT": "por", "zh-TW": "zht"}
    assert spellings(opened(tmp_path).vocabulary, wanted) == wanted


def test_every_code_of_nllb_is_its_own_language(tmp_path):
    saved(tmp_path, checkpoints.nllb)
    wanted = {code: code for code in FAIRSEQ_LANGUAGE_CODES} | {
        "ajp": "ajp_Arab",
        "apc": "apc_Arab",
    }
    assert spellings(opened(tmp_path).vocabulary, wanted) == wanted


@pytest.mark.parametrize("listed", [None, FAIRSEQ_LANGUAGE_CODES])
def test_nllb_without_tokenizer_json_has_its_codes_where_the_published_one_does(tmp_path, listed):
    saved(tmp_path, checkpoints.nllb)
    folder = tmp_path / "checkpoint"
    (folder / "tokenizer.json").unlink()
    pieces = 3 + len(checkpoints.spm(folder / "sentencepiece.bpe.model", ["en", "de"], "bpe"))
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": listed}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    vocabulary = opened(tmp_path).vocabulary
    # The published model has 256,000 pieces, English at 256,047 and Romanian at 256,145.
    assert [vocabulary[code].tag - pieces for code in ("en", "ro")] == [47, 145]

    (folder / "added_tokens.json").write_text(json.dumps({"dsb_Latn": pieces + 204}))
    with pytest.raises(orchestrator.InputError, match=r"add the tokenizer\.json"):
        opened(tmp_path)


@pytest.mark.parametrize("family", ["t5", "mbart", "nllb", "m2m", "marian"])
def test_a_checkpoints_added_tokens_keep_the_spaces_of_the_text(tmp_path, family):
    reference = saved(tmp_path, getattr(checkpoints, family), added=["ș", "ACME"])
    vocabulary = opened(tmp_path).vocabulary
    for tokenizer in (vocabulary.source_tokenizer("en"), vocabulary.target_tokenizer("de")):
        for text in ("așa", "aș a", "ș a șa", "ACMEs cat ACME", "cat ACME ș"):
            assert tokenizer.decode(tokenizer.encode(text)) == text
        assert reference.convert_tokens_to_ids("ACME") in tokenizer.encode("cat ACME")
    plain = reference("dog green cat", add_special_tokens=False).input_ids
    assert vocabulary.source_tokenizer("en").encode("dog\xa0 green cat") == plain


@pytest.mark.parametrize(
    ("family", "card", "licences"),
    [
        ("t5", "---\r\nlicense: Apache-2.0\r\n---\r\n# T5", ("apache-2.0",)),
        ("t5", "---\nlicense: other\nlicense_name: acme\n---", ("acme",)),
        ("t5", "---\nlicense: [mit\n---", ()),
        ("t5", "license: mit", ()),
        ("nllb", "---\nlicense: mit\n---", ("mit", "cc-by-nc-4.0")),
    ],
)
def test_the_licence_is_read_from_the_model_card(tmp_path, family, card, licences):
    saved(tmp_path, getattr(checkpoints, family))
    (tmp_path / "checkpoint/README.md").write_text(card)
    assert opened(tmp_path).licences == licences


def test_the_licence_and_new_test_scores_reach_status_mlflow_and_the_card(fresh, capsys):
    saved(fresh, checkpoints.nllb)
    base = {"pretrained": "checkpoint"}
    mirror(model := run_here(fresh, base))
    (fresh / "checkpoint").rename(fresh / "gone")  # so that it cannot be imported again
    (fresh / "one.tsv").write_text("en\tde\ndog\tHund\n")
    mirror(run_here(fresh, base | {"corpora": [corpus("en", "de", [], test="one.tsv")]}))
    assert model.numbers() == [1]

    client = MlflowClient(uri := tracking_uri(model.store), uri)
    entry = client.get_model_version("toy", "1")
    assert entry.tags["license"] == "cc-by-nc-4.0"
    assert "test/chrf/en-de" in client.get_run(entry.run_id).data.metrics
    export(model, 1, "en", "de", "transformers", fresh / "out")
    card = (fresh / "out/README.md").read_text()
    assert '\nlicense: "cc-by-nc-4.0"\n' in card and "non-commercial use only" in card
    for options, said in (([], "non-commercial use only"), (["--json"], '"license": "cc-by-nc')):
        with pytest.raises(SystemExit, match="0"):
            main(["status", "toy", "--store", str(fresh / "store"), *options])
        assert said in capsys.readouterr().out

    earlier = model.manifest(1).changed(settings={"pretrained": "facebook/nllb-200-3.3B"})
    earlier.write(fresh / "store/models/toy/versions/1/version.json")
    assert Licence.of(model, earlier).name == "cc-by-nc-4.0"

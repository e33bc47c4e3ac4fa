"""Opening a causal checkpoint: its prompt, and what is refused."""

import causal_checkpoints
import pytest

from orchestrator.errors import InputError
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.languages import Direction
from orchestrator.plan.entry import Base

EN_DE = Direction("en", "de")


def opened(folder, family="llama", prompt=None, template=None, **config):
    causal_checkpoints.save(family, folder, **config)
    if template:
        (folder / "chat_template.jinja").write_text(template)
    return PretrainedModel.open(Base(pretrained=str(folder), prompt=prompt), folder).vocabulary


def test_translation_models_get_the_prompts_that_they_were_tuned_with(tmp_path):
    refusing = "{{ raise_exception('<start_of_turn> needs a source_lang_code') }}"
    long = {"max_position_embeddings": 1024, "sliding_window": 1024}
    gemma = opened(tmp_path / "any", "gemma3", template=refusing, **long).framing.whole_prompt(
        EN_DE
    )
    assert gemma.startswith("<bos><start_of_turn>user\nYou are a professional English (en) to Ger")
    assert gemma.endswith("into German:\n\n\n{text}<end_of_turn>\n<start_of_turn>model\n")
    tower = opened(tmp_path / "Tower-Plus-2B", "gemma2", **long).framing.whole_prompt(
        Direction("en", "pt-PT")
    )
    assert "source text to Portuguese (Portugal):\nEnglish: {text}\nPortuguese (Portugal):" in tower
    assert "Say" in opened(tmp_path / "Tower-Plus-9B", prompt="Say: ").framing.prompt


def test_a_prompt_goes_into_the_template_unless_it_has_control_tokens(tmp_path):
    vocabulary = opened(tmp_path, prompt="{source} ({source_code}): {text}\n{target}:")
    assert vocabulary.framing.whole_prompt(EN_DE) == (
        "<|im_start|>user\nEnglish (en): {text}\nGerman:<|im_end|>\n<|im_start|>assistant\n"
    )
    reader, writer = vocabulary["en"].reader, vocabulary["en"].writer
    assert reader.encode("cat") == [reader.pieces["Ġcat"]] != writer.encode("cat")

    whole = "<start_of_turn>user\n{text}<end_of_turn>\n<start_of_turn>model\n"
    refusing = "{{ raise_exception('a list is needed') }}"
    vocabulary = opened(tmp_path, "gemma3", whole, refusing)
    assert (vocabulary.framing.whole_prompt(EN_DE), vocabulary.framing.end) == (f"<bos>{whole}", 6)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"template": "{{ raise_exception('a list is needed') }}"},
            "a list is needed.*whole prompt",
        ),
        ({"prompt": "{text} {text}"}, "more than once"),
        ({"family": "qwen2", "prompt": "<|im_start|>{text}\n"}, "joins the sentence"),
        ({"prompt": "<|im_start|>{text}<think>"}, "think aloud"),
        ({"prompt": "dog " * 150}, "no room"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4.0}}, "RoPE scaling, yarn"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantised"),
        ({"family": "gemma3", "use_bidirectional_attention": True}, "bidirectional"),
    ],
)
def test_what_would_be_computed_wrongly_is_refused(tmp_path, changes, reason):
    with pytest.raises(InputError, match=reason):
        opened(tmp_path, **changes)


def test_a_prompt_keeps_its_template_beside_a_tag_and_has_no_date_of_today(tmp_path):
    dated = "<bos>{{ date_string[-4:] }} {{ messages[0].content }}<end_of_turn>"
    vocabulary = opened(tmp_path, "gemma3", "Keep <b>:\n", dated)
    assert vocabulary.framing.whole_prompt(EN_DE) == "<bos>2024 Keep <b>:\n{text}<end_of_turn>"


@pytest.mark.hub
def test_smollm2_has_the_ids_and_the_prompt_of_transformers(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    vocabulary = PretrainedModel.open(Base(pretrained=name), tmp_path).vocabulary
    reference = causal_checkpoints.Reference(name)
    reader, frame = vocabulary["en"].reader, vocabulary.frame(EN_DE)
    text = "Two dogs, 12 cats and Žluťoučký 🐴."
    assert [*frame.around(reader.encode(text)), *frame.start] == reference.ids(text)
    assert reader.round_trip("\x04") is None  # a byte that it lacks, and transformers drops

"""Small random causal models of the real classes, with tokenizers and templates of their kinds."""

import json
from functools import cached_property

import tokenizers
import torch
import transformers as hf
from toy import WORDS

from orchestrator.families.chat import CHAT_PROMPT, PLAIN_PROMPT

SIZE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 160,
    "initializer_range": 0.15,
}
GEMMA = {"head_dim": 16, "query_pre_attn_scalar": 6, "sliding_window": 128}
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
GEMMA_3 = GEMMA | {
    "layer_types": ["sliding_attention", "full_attention"],
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
        "full_attention": {"rope_type": "linear", "rope_theta": 1000.0, "factor": 8.0},
    },
}
TEXT = [" ".join(WORDS[code][n:]) for code in ("en", "de") for n in range(12)]
TEXT += [CHAT_PROMPT, "user assistant model English German.\n\n"] * 3


def template(opening, closing, start="", asking=""):
    """`opening` has ROLE where the speaker is named."""
    turn = opening.replace("ROLE", "{{ m.role }}") + "{{ m.content | trim }}" + closing
    ask = opening.replace("ROLE", "assistant") + asking
    return (
        f"{start}{{% for m in messages %}}{turn}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{ask}{{% endif %}}"
    )


def learned(pre_tokenizer, alphabet=()):
    """The pieces and the merges of a BPE model."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=[*alphabet], show_progress=False)
    tokenizer.train_from_iterator(TEXT, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), list(map(tuple, model["merges"]))


def numbered(pieces):
    return {piece: row for row, piece in enumerate(pieces)}


def byte_level(kind, thinks=False):
    """As in Qwen and Llama 3: control tokens come after the pieces, and there is no <unk>."""
    split = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces, merges = learned(split, split.alphabet())
    tokenizer = kind(vocab=numbered([*pieces, ".Ċ"]), merges=[*merges, (".", "Ċ")])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|im_start|>", "<|im_end|>"]})
    tokenizer.add_tokens(["<think>", "</think>"])
    asking = "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}" * thinks
    tokenizer.chat_template = template("<|im_start|>ROLE\n", "<|im_end|>\n", asking=asking)
    return tokenizer


def with_byte_fallback(kind, markers, **options):
    split = tokenizers.pre_tokenizers
    steps = [split.Metaspace(prepend_scheme="never"), split.Split("\n", "isolated")]
    pieces, merges = learned(split.Sequence(steps), "A")
    rows = numbered([*markers, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces])
    return kind(vocab=rows, merges=merges, add_bos_token=True, **options)


def gemma_tokenizer():
    turns = ["<start_of_turn>", "<end_of_turn>"]
    markers = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *turns]
    tokenizer = with_byte_fallback(hf.GemmaTokenizer, markers, extra_special_tokens=turns)
    tokenizer.add_tokens([hf.AddedToken(text, normalized=False) for text in ("\n", "\n\n", "<b>")])
    tokenizer.chat_template = template(f"{turns[0]}ROLE\n", f"{turns[1]}\n", "{{ bos_token }}")
    return tokenizer


def llama_2_tokenizer():
    """It has no template, and puts a space before a text."""
    return with_byte_fallback(hf.LlamaTokenizer, ["<unk>", "<s>", "</s>"])


def with_vision(**text):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1, "image_size": 8, "patch_size": 4}
    return hf.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=1)


FAMILIES = {
    "llama": (
        hf.LlamaConfig,
        lambda: byte_level(hf.GPT2Tokenizer),
        {"tie_word_embeddings": True, "rope_parameters": LLAMA_3_ROPE},
    ),
    "llama-plain": (hf.LlamaConfig, llama_2_tokenizer, {"num_key_value_heads": 4}),
    "qwen2": (hf.Qwen2Config, lambda: byte_level(hf.Qwen2Tokenizer), {}),
    "qwen3": (hf.Qwen3Config, lambda: byte_level(hf.Qwen2Tokenizer, True), {"head_dim": 16}),
    "gemma": (hf.GemmaConfig, gemma_tokenizer, {"head_dim": 16, "num_key_value_heads": 1}),
    "gemma2": (
        hf.Gemma2Config,
        gemma_tokenizer,
        GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 12.0},
    ),
    "gemma3": (hf.Gemma3TextConfig, gemma_tokenizer, GEMMA_3),
    "gemma3-vision": (with_vision, gemma_tokenizer, GEMMA_3),
}


def save(family, folder, **changes):
    configure, tokenize, own = FAMILIES[family]
    tokenizer = tokenize()
    torch.manual_seed(0)
    config = configure(**SIZE | own | changes, vocab_size=len(tokenizer) + 5)
    model = hf.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():  # or a norm or a bias could be left out unnoticed
            parameter.add_(torch.randn_like(parameter) * (0.1 if parameter.ndim == 1 else 0.05))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


class Reference:
    """A checkpoint as transformers runs it, from English to German."""

    def __init__(self, name):
        self._name = name
        self.tokenizer = hf.AutoTokenizer.from_pretrained(name)

    @cached_property
    def model(self):
        options = {"attn_implementation": "eager", "dtype": torch.float32}
        return hf.AutoModelForCausalLM.from_pretrained(self._name, **options).eval()

    def ids(self, text):
        names = {"source": "English", "target": "German", "text": text}
        if not self.tokenizer.chat_template:
            return self.tokenizer(PLAIN_PROMPT.format(**names).rstrip()).input_ids
        message = {"role": "user", "content": CHAT_PROMPT.format(**names)}
        options = {"add_generation_prompt": True, "enable_thinking": False}
        return self.tokenizer.apply_chat_template([message], **options).input_ids

    def logits(self, text, written):
        """Of each token that has been `written`, and of the next."""
        logits = self.model(torch.tensor([self.ids(text) + written])).logits
        return logits[0, -len(written) - 1 :]

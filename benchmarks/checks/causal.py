"""A random causal checkpoint: its import, LoRA on batches of many shapes, and translating."""

import json
from dataclasses import dataclass
from functools import cached_property

import tokenizers
import torch
import transformers

from checks.episodes import check_training
from checks.model import OLD, Project
from checks.report import Report
from checks.translation import engine_rates
from orchestrator.families.network import best_device
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.methods.lora import Lora
from orchestrator.overlays.lineage import Lineage, save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base

_CONTROL_TOKENS = {"eos_token": "<|end|>", "pad_token": "<|pad|>"}


@dataclass(frozen=True)
class CausalProject(Project):
    """Its base is a Qwen 3 that knows German, and its episode trains that again."""

    def make_base(self) -> None:
        size, checkpoint = self.size.dimensions, self.folder / "checkpoint"
        config = transformers.Qwen3Config(
            vocab_size=self.size.rows,
            hidden_size=size.width,
            intermediate_size=size.feed_forward,
            num_hidden_layers=size.decoder_layers,
            num_attention_heads=size.heads,
            num_key_value_heads=size.heads // 2,
            head_dim=2 * size.width // size.heads,
            tie_word_embeddings=True,
        )
        with best_device():
            network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        network.save_pretrained(checkpoint)
        self.tokenizer().save_pretrained(checkpoint)
        plan = {"pretrained": checkpoint.name, "corpora": [{"languages": OLD, "valid": "unread"}]}
        pretrained = PretrainedModel.open(Base.model_validate(plan), self.folder)
        architecture, weights = pretrained.load()
        header = Header(architecture=architecture, trained=[], retention="exact")
        save_overlay(self.new_folder("base"), header, weights, pretrained.vocabulary, on=Lineage())

    @cached_property
    def inputs(self) -> EpisodeInputs:
        return self.inputs_for([OLD], self.lineage().vocabulary)

    def tokenizer(self) -> transformers.PreTrainedTokenizerFast:
        """Learned from the text, and filled up with pieces so that the softmax has every row."""
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
        split = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.pre_tokenizer, tokenizer.decoder = split, tokenizers.decoders.ByteLevel()
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=self.size.pieces, initial_alphabet=split.alphabet(), show_progress=False
        )
        tokenizer.train_from_iterator(self.lines("en") + self.lines("de"), trainer)
        state = json.loads(tokenizer.to_str())
        pieces, count = state["model"]["vocab"], self.size.rows - len(_CONTROL_TOKENS)
        pieces |= {f"x{row}": row for row in range(len(pieces), count)}
        filled = tokenizers.Tokenizer.from_str(json.dumps(state))
        return transformers.PreTrainedTokenizerFast(tokenizer_object=filled, **_CONTROL_TOKENS)


def check_causal(project: CausalProject, report: Report) -> None:
    with report.stage("causal/base"):
        project.make_base()
    with report.stage("causal/training") as figures:
        method, shape = Lora(rank=16), project.inputs.architecture.family.shape
        check_training(
            project, method.setup(project.inputs, {}), method.trainable_share(shape), figures
        )
    with report.stage("causal/translation") as figures:
        figures |= engine_rates(project, project.lineage().view(OLD))

"""The peer: transformers and PEFT, as a competent user sets them up."""

import itertools
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)

from orchestrator.batches.tokens import Bitext
from orchestrator.families.network import Network, best_device, noise
from orchestrator.families.products import compute_dtype
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.plan.settings import Training

RANK = 16
IGNORED = -100  # transformers' label for padding

Rows = dict[str, list[int]]


def with_new_rows(checkpoint: str | Path, inputs: EpisodeInputs, dropout: float) -> Network:
    """The parent with rows for the new pieces, which start as Lingraft's do. Everything learns."""
    settings = AutoConfig.from_pretrained(checkpoint)
    settings.update(noise(dropout))
    network = AutoModelForSeq2SeqLM.from_pretrained(checkpoint, config=settings)
    network.resize_token_embeddings(inputs.data.vocabulary.size, mean_resizing=False)
    tables = {name: inputs.initial_weights[name] for name in inputs.architecture.tables}
    network.load_state_dict(tables, strict=False)
    return network


def with_lora(checkpoint: str | Path, inputs: EpisodeInputs, dropout: float) -> Network:
    """The same, but only the new rows and the factors learn."""
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM",
        r=RANK,
        lora_alpha=2 * RANK,
        target_modules="all-linear",
        trainable_token_indices=list(range(inputs.old_rows, inputs.data.vocabulary.size)),
    )
    return get_peft_model(with_new_rows(checkpoint, inputs, dropout), config)


def trainer(
    network: Network,
    inputs: EpisodeInputs,
    settings: Training,
    folder: Path,
    *watch: TrainerCallback,
) -> Any:
    """Its batches are grouped by length, and hold `batch_tokens` target tokens on average."""
    examples = examples_of(inputs, inputs.data.train)
    sentences = settings.batch_tokens / fmean(len(example["labels"]) for example in examples)
    arguments = Seq2SeqTrainingArguments(
        output_dir=str(folder),
        max_steps=settings.max_steps,
        per_device_train_batch_size=round(sentences),
        train_sampling_strategy="group_by_length",
        learning_rate=settings.learning_rate,
        warmup_steps=round(settings.warmup),
        adam_beta2=0.98,
        label_smoothing_factor=settings.label_smoothing,
        bf16=compute_dtype(best_device()) == torch.bfloat16,
        use_cpu=best_device().type == "cpu",
        save_strategy="no",
        logging_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    made: Any = Seq2SeqTrainer(
        network, arguments, partial(collate, inputs), examples, callbacks=list(watch)
    )
    made.remove_callback(PrinterCallback)
    # It would go from its longest batches to its shortest, which is unfair to a short run.
    random.Random(1).shuffle(epoch := list(made.get_train_dataloader()))
    batches = list(itertools.islice(itertools.cycle(epoch), settings.max_steps))
    made.get_train_dataloader = lambda: batches
    return made


@torch.inference_mode()
def generate(
    network: Network, sources: Sequence[list[int]], batch: int = 32, **options: Any
) -> list[list[int]]:
    """Beam 4, in batches of like length. The outputs keep their markers."""
    order = sorted(range(len(sources)), key=lambda place: len(sources[place]))
    pad, outputs = network.config.pad_token_id, dict[int, list[int]]()
    for start in range(0, len(order), batch):
        places = order[start : start + batch]
        ids = _padded([sources[place] for place in places], pad).to(network.device)
        generated = network.generate(
            input_ids=ids,
            attention_mask=ids != pad,
            num_beams=4,
            early_stopping=True,
            max_length=3 * ids.shape[1],
            **options,
        )
        outputs.update(zip(places, generated.tolist(), strict=True))
    return [outputs[place] for place in range(len(sources))]


def collate(inputs: EpisodeInputs, batch: list[Rows]) -> dict[str, Tensor]:
    pad = inputs.data.vocabulary.framing.pad
    fills = {"input_ids": pad, "decoder_input_ids": pad, "labels": IGNORED}
    tensors = {key: _padded([rows[key] for rows in batch], fill) for key, fill in fills.items()}
    return tensors | {"attention_mask": tensors["input_ids"] != pad}


def examples_of(inputs: EpisodeInputs, bitexts: Sequence[Bitext]) -> list[Rows]:
    """Lingraft's own token ids, so that both sides learn the same."""
    vocabulary, examples = inputs.data.vocabulary, []
    for bitext in bitexts:
        frame = vocabulary.frame(bitext.direction)
        examples += [
            {
                "input_ids": frame.around(bitext.sources[row]),
                "decoder_input_ids": [*frame.start, *bitext.targets[row]],
                "labels": [*frame.start[1:], *bitext.targets[row], vocabulary.framing.end],
            }
            for row in range(len(bitext))
        ]
    return examples


def _padded(rows: Sequence[list[int]], fill: int) -> Tensor:
    return pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=fill)

"""A pretrained checkpoint on a hub or in a folder. Its own code is never run."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml
from huggingface_hub import get_token
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from safetensors import SafetensorError
from transformers.utils.hub import cached_file, extract_commit_hash

from orchestrator.errors import InputError
from orchestrator.families.architecture import (
    BIAS,
    HEAD,
    WITH_VISION,
    Architecture,
)
from orchestrator.families.registry import FAMILIES, family_class, family_of, supported_families
from orchestrator.families.vocabularies import Checkpoint
from orchestrator.families.weights import Weights
from orchestrator.plan.entry import Base
from orchestrator.precision import HALF, Precision
from orchestrator.store.licences import NLLB_LICENCE
from orchestrator.vocabulary.vocabulary import Vocabulary

_NOT_ARCHITECTURE = (
    "_name_or_path",
    "auto_map",
    "dtype",
    "task_specific_params",
    "tokenizer_class",
)
_TOKEN_TABLES = ("shared.weight", "embed_tokens.weight", HEAD, BIAS)
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers tries


@dataclass(frozen=True)
class PretrainedModel:
    """`open` reads only the configuration and the tokenizer; `load` reads the weights."""

    name: str
    revision: str | None  # the commit, for a hub id
    config: Any
    vocabulary: Vocabulary
    licences: tuple[str, ...]  # as the hub spells them, such as apache-2.0
    stored_as: Precision  # by its configuration; `load` goes by the weights themselves
    token: str | None = field(repr=False)  # the user's for the hub, which a worker may lack

    @classmethod
    def open(cls, base: Base, folder: Path) -> "PretrainedModel":
        assert base.pretrained
        local = base.local_checkpoint(folder)
        name = str(local.absolute() if local else base.pretrained)
        with _reading(name):
            if local and not (local / "config.json").is_file():
                raise InputError(
                    "there is no config.json; name a folder that save_pretrained wrote"
                )
            stated, _ = transformers.PreTrainedConfig.get_config_dict(name, revision=base.revision)
            if (family := stated.get("model_type")) not in (*FAMILIES, WITH_VISION):
                kind = ", ".join(stated.get("architectures") or ["unknown"])
                raise InputError(
                    f"its architecture, {family} ({kind}), is not supported; "
                    f"use {supported_families()}"
                )
            if stated.get("quantization_config"):
                raise InputError(
                    "its weights are quantised; use the checkpoint that it was made of"
                )
            in_cache = cached_file(name, "config.json", revision=base.revision)
            revision = extract_commit_hash(None if local else in_cache, None) or base.revision
            options = {"revision": revision, "trust_remote_code": False}
            config = transformers.AutoConfig.from_pretrained(name, **options)
            if family == WITH_VISION:
                whole, config = config, config.text_config
                config.part_of = family
                config.tie_word_embeddings = whole.tie_word_embeddings
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
            # Without files, transformers makes up a tokenizer of markers and a space.
            if len(tokenizer.get_vocab().keys() - tokenizer.all_special_tokens) < 2:
                raise InputError("its tokenizer's files are missing; save the tokenizer there too")
            checkpoint = Checkpoint(config, tokenizer, base, _states_ids(name, revision))
            vocabulary = family_of(config.to_dict()).read_vocabulary(checkpoint)
            licences = _stated_licences(_file(name, revision, "README.md"))
            if type(tokenizer).__name__.startswith("Nllb"):  # whatever a derived model's card says
                licences.append(NLLB_LICENCE)
            stored_as = _precision_of(stated.get("dtype") or stated.get("torch_dtype"))
            distinct, token = tuple(dict.fromkeys(licences)), None if local else get_token()
            return cls(name, revision, config, vocabulary, distinct, stored_as, token)

    @property
    def is_reachable(self) -> bool:
        """False for a folder that this machine does not have."""
        return not Path(self.name).is_absolute() or Path(self.name).is_dir()

    def download(self) -> None:
        """Put the files of the weights into the hub's cache, without opening them."""
        with _reading(self.name):
            for whole in _WEIGHTS_FILES:
                if _file(self.name, self.revision, whole):
                    return
                if index := _file(self.name, self.revision, f"{whole}.index.json"):
                    for shard in set(json.loads(index.read_bytes())["weight_map"].values()):
                        cached_file(self.name, shard, revision=self.revision)
                    return

    def load(self) -> tuple[Architecture, Weights]:
        """The weights in their own type, with every token table as long as the vocabulary.

        They are mapped from the checkpoint's files, and so take no memory of their own.
        """
        options = {"revision": self.revision, "token": self.token, "trust_remote_code": False}
        with _reading(self.name):
            whole = transformers.AutoConfig.from_pretrained(self.name, **options)
            whole.dtype = None  # so that "auto" asks the weights, about which it may be wrong
            loader = getattr(transformers, family_class(self.config.model_type).auto_class)
            network, report = loader.from_pretrained(
                self.name, config=whole, dtype="auto", output_loading_info=True, **options
            )
            if missing := sorted(report["missing_keys"]):
                raise InputError(f"it lacks {len(missing)} weights, such as {missing[0]}")

        weights: Weights = {}
        aliases, first_names = {}, dict[int, str]()
        for name, parameter in _text_parameters(network):
            # The configuration may say "tied" of a head that is not, so go by identity.
            if (first := first_names.setdefault(id(parameter), name)) == name:
                weights[name] = parameter.detach().contiguous()
            else:
                aliases[name] = first
        if hasattr(network, BIAS):
            weights[BIAS] = network.final_logits_bias.reshape(-1, 1)
        tables = [name for name in weights if name.endswith(_TOKEN_TABLES)]
        for name in tables:
            if short := self.vocabulary.size - len(weights[name]):
                weights[name] = torch.nn.functional.pad(weights[name], (0, 0, 0, short))

        config = {k: v for k, v in self.config.to_dict().items() if k not in _NOT_ARCHITECTURE}
        kind = type(network).__name__.replace("Gemma3ForConditionalGeneration", "Gemma3ForCausalLM")
        architecture = Architecture(
            family=self.config.model_type,
            config=config | {"architectures": [kind]},
            aliases=aliases,
            tables=tables,
            pretrained=True,
            stored_as=_precision_of(weights[tables[0]].dtype),
        )
        return architecture, weights


def _precision_of(dtype: object) -> Precision:
    return next((name for name in HALF if name == str(dtype).removeprefix("torch.")), "float32")


def _text_parameters(network: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Of a model that also sees images, those of its language model, named as if that were all."""
    for name, parameter in network.named_parameters(remove_duplicate=False):
        if not name.startswith(("model.vision_tower.", "model.multi_modal_projector.")):
            yield name.replace("model.language_model.", "model."), parameter


def _file(name: str, revision: str | None, file: str) -> Path | None:
    """A file of the checkpoint that it need not have."""
    try:
        path = cached_file(name, file, revision=revision)
    except OSError:
        return None
    return Path(path) if path else None


def _states_ids(name: str, revision: str | None) -> bool:
    if _file(name, revision, "tokenizer.json"):
        return True
    settings = _file(name, revision, "tokenizer_config.json")
    return bool(settings and json.loads(settings.read_bytes()).get("added_tokens_decoder"))


def _stated_licences(card: Path | None) -> list[str]:
    """Those in a model card's front matter, where `other` goes with a `license_name`."""
    text = card.read_text("utf-8-sig", errors="replace") if card else ""
    front = re.match(r"\s*---\s*\n(.*?)\n---", text, re.DOTALL)
    try:
        fields = yaml.safe_load(front[1]) if front else None
    except yaml.YAMLError:
        return []
    stated = isinstance(fields, dict) and (fields.get("license_name") or fields.get("license"))
    names = stated if isinstance(stated, list) else [stated]
    return [name.lower() for name in names if isinstance(name, str) and name.isprintable()]


def _hub_refusal(name: str, error: Exception) -> str | None:
    """transformers gives the remedy only after the first line of its message."""
    remedy = "set HF_TOKEN to an access token of yours, or run: hf auth login"
    if isinstance(error.__cause__, GatedRepoError):
        return f"it is gated; accept its terms at https://huggingface.co/{name}, and {remedy}"
    if isinstance(error.__cause__, RepositoryNotFoundError):
        return f"it is neither a folder nor a public model on the hub; for a private one, {remedy}"
    return None


@contextmanager
def _reading(name: str) -> Iterator[None]:
    # Else a .bin checkpoint is sent to a conversion service, and then downloaded a second time.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"cannot use the checkpoint {name}: {error}") from None
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        reason = _hub_refusal(name, error) or str(error).strip().partition("\n")[0]
        raise InputError(f"cannot open the checkpoint {name}: {reason}") from error

"""The plan that `add` works on: found or begun, changed as text, and checked before it is saved."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from orchestrator.controller.kept_plans import as_plan, missing_from, removed_since
from orchestrator.episode.recipes import is_made_by
from orchestrator.errors import InputError, LingraftError
from orchestrator.plan import editing
from orchestrator.plan.document import YamlDocument
from orchestrator.plan.editing import escaped
from orchestrator.plan.loader import load_plan
from orchestrator.plan.schema import Plan
from orchestrator.store.files import replacing
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version

_USUAL_NAME = Path("plan.yaml")
_FROM_THE_STORE = """\
# Taken from the store. An entry with the key `stored` is finished, and its paths are not read.
"""


@dataclass(frozen=True)
class Draft:
    path: Path
    text: str
    saved: bytes | None = None  # the file's content when it was opened

    @classmethod
    def open(
        cls,
        model: str,
        path: Path | None,
        base: str | None,
        store: Store,
        prompt: str | None = None,
    ) -> Self:
        """The plan at `path` or in the current folder, or else the store's, or else a new one."""
        path = path or find_plan(model)
        if base and Path(base).exists() and not Path(base).is_absolute():
            base = os.path.relpath(base, path.parent)
        if path.exists():
            load_plan(path)  # says best what is wrong with the file
            saved = path.read_bytes()
            draft = cls(path, saved.decode(json.detect_encoding(saved)), saved)
        elif (kept := _kept_content(store.model(model))) and (
            not base or base == as_plan(kept).base.pretrained
        ):
            draft = cls(path, _FROM_THE_STORE + editing.plan_text(kept | {"model": model}))
        else:
            return cls._begin(model, path, base, store, prompt)
        plan = draft.plan
        if plan.model != model:
            raise InputError(f"{path} is the plan of {plan.model}, not of {model}")
        if base and not _is_base(base, plan):
            raise InputError(
                f"{path} has another base; leave out --base, or give the new model another name. "
                f"To move {model} to that base, change pretrained in the plan, and run it"
            )
        if prompt and prompt != plan.base.prompt:
            raise InputError(f"{path} has another prompt; leave out --prompt, or change it there")
        return draft

    @classmethod
    def _begin(
        cls, model: str, path: Path, base: str | None, store: Store, prompt: str | None
    ) -> Self:
        if not base:
            raise InputError(
                f"neither this folder nor the store has a plan for {model}; name it with --plan, "
                "or start one with --base, a hub id such as google-t5/t5-small or a "
                "checkpoint's folder"
            )
        draft = cls(
            path,
            editing.new_plan(
                model, escaped(base) if Path(path.parent, base).exists() else base, escaped(prompt)
            ),
        )
        stored = store.model(draft.plan.model)
        if any(version.trained for version in stored.ancestry(stored.production())):
            raise InputError(
                f"{model} is in production, and a new plan would replace it and all that it has "
                "learned; leave out --base, name its plan with --plan, or choose another name"
            )
        return draft

    @cached_property
    def plan(self) -> Plan:
        return load_plan(self.path, self.text)

    def version_of(self, name: str, model: StoredModel) -> Version | None:
        """The newest version that was made from an entry as it now stands."""
        entry = self.plan.entry(name)
        return next((v for v in model.versions()[::-1] if is_made_by(v, self.plan, entry)), None)

    def up_to_date(self, model: StoredModel, say: Callable[[str], None]) -> Self:
        """The draft with what has happened to production without it, so that no run undoes that."""
        draft = self
        for name in removed_since(self.plan, model):
            index = [episode.name for episode in draft.plan.episodes].index(name)
            draft = draft._changed(editing.without_episode(draft.text, index), name)
            say(f"{name} goes out of {self.path}, since it was removed from {model.name}.")
        for keys in missing_from(draft.plan, model):
            draft = draft.with_episode(keys)
            say(f"{keys['name']} comes into {self.path}, since production has it.")
        return draft

    def with_episode(self, keys: Mapping[str, Any]) -> Self:
        return self._changed(editing.with_episode(self.text, escaped(keys)), keys["name"])

    def with_steps(
        self, name: str, steps: int, validate_every: int | None = None, probe: int | None = None
    ) -> Self:
        """The draft with other numbers of steps, wherever the episode states them."""
        index, text = [episode.name for episode in self.plan.episodes].index(name), self.text
        for section, key, number in (
            ("training", "max_steps", steps),
            ("training", "validate_every", validate_every),
            ("probe", "max_steps", probe),
        ):
            if number:
                text = editing.with_number(text, ("episodes", index, section, key), number)
        return self._changed(text, name)

    def save(self) -> None:
        content = self.text.encode(json.detect_encoding(self.saved or b""))
        if (self.path.read_bytes() if self.path.exists() else None) != self.saved:
            raise LingraftError(f"{self.path} has changed meanwhile; repeat the command")
        if content != self.saved:
            with replacing(self.path.resolve()) as file:
                file.write_bytes(content)
                if self.saved:
                    shutil.copymode(self.path, file)

    def _changed(self, text: str, name: str) -> Self:
        """The draft with a new text. Refuses one that, through an alias, changes other entries."""

        def rest(plan: Plan) -> object:
            others = [episode for episode in plan.episodes if episode.name != name]
            return plan.model_copy(update={"episodes": others})

        changed = replace(self, text=text)
        if rest(changed.plan) != rest(self.plan) or text == self.text:
            raise InputError(f"{name} shares its settings in {self.path}; change them by hand")
        return changed


def find_plan(model: str) -> Path:
    """The model's plan in the current folder, or the name for a new one."""
    names = {path: _model_of(path) for path in sorted(Path().glob("*.y*ml"))}
    found = [path for path, name in names.items() if name == model]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} are both plans of {model}; choose by --plan")
    return found[0] if found else Path(f"{model}.yaml") if names.get(_USUAL_NAME) else _USUAL_NAME


def _kept_content(model: StoredModel) -> dict[str, Any] | None:
    """The plan of the version in production, or else of the newest."""
    number = model.production() or max(model.numbers(), default=None)
    return kept.content if number and (kept := model.kept_plan(number)) else None


def _model_of(path: Path) -> object:
    try:
        content = YamlDocument(path).content
    except InputError:
        return None
    return content.get("model") if "base" in content else None


def _is_base(base: str, plan: Plan) -> bool:
    local = plan.base.local_checkpoint(plan.folder)
    is_same_folder = local is not None and local.resolve() == (plan.folder / base).resolve()
    return is_same_folder or base == plan.base.pretrained

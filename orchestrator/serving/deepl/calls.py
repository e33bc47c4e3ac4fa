"""What every route of DeepL's protocol does first: read the request, and admit its key."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from orchestrator.documents.rendering import AUTO
from orchestrator.errors import InputError
from orchestrator.languages import Direction, primary
from orchestrator.serving import parsing, shelf
from orchestrator.serving.deepl.protocol import DeepLProblem, DeepLRequest, TranslationRequest
from orchestrator.serving.live import Served
from orchestrator.serving.metrics import Usage
from orchestrator.serving.options import Keys, key_hash
from orchestrator.serving.service import Service, rules_with
from orchestrator.store.glossaries import Glossaries
from orchestrator.store.models import StoredModel
from orchestrator.text.rules import NO_RULES, TextRules

Fields = TypeVar("Fields", bound=DeepLRequest)


@dataclass(frozen=True)
class Call(Generic[Fields]):
    """A request that has been admitted."""

    fields: Fields
    model: StoredModel
    served: Served
    usage: Usage
    caller: str  # see `Keys.caller`

    @property
    def owner(self) -> str:
        """Whose glossaries and documents it may use, also where any key is admitted."""
        return key_hash(self.fields.api_key or "")

    def glossaries(self) -> Glossaries:
        return Glossaries(self.model, self.owner)

    async def rules(self, fields: TranslationRequest) -> TextRules:
        """The terms of the glossary that `fields` names."""
        if not (glossary_id := fields.glossary_id):
            return NO_RULES
        if fields.source_lang == AUTO:
            raise InputError("a glossary can only be used with source_lang")
        glossary = await run_in_threadpool(lambda: self.glossaries().get(glossary_id))
        direction = glossary_direction(fields.source_lang, fields.target_lang)
        if not (dictionary := glossary.dictionary(direction)):
            raise InputError(f"the glossary has no dictionary for {direction}")
        return rules_with(dictionary.entries)

    def count_characters(self, characters: int) -> int:
        """Add to the characters that the caller has had translated, and return all of them."""
        return shelf.add_to_total(f"{self.model.name}/{self.caller}", characters)


@dataclass(frozen=True)
class Calls:
    """Makes a `Call` of a request."""

    service: Service
    keys: Keys

    async def read(self, request: Request, kind: type[Fields]) -> Call[Fields]:
        return await self.admit(request, await parsing.read(request, kind))

    async def admit(self, request: Request, fields: Fields) -> Call[Fields]:
        if not self.keys.admit(fields.api_key):
            raise HTTPException(403, "the key is missing or wrong")
        served = await self.service.version(fields.version, request.state.usage)
        caller = self.keys.caller(fields.api_key, parsing.address_of(request))
        return Call(fields, self.service.live.model, served, request.state.usage, caller)


def documented(kind: type[BaseModel]) -> dict[str, Any]:
    return parsing.documented(kind, DeepLProblem)


def glossary_direction(source: str, target: str) -> Direction:
    """A dictionary serves all variants of its languages: `en-de` for EN-GB into DE."""
    return Direction(*(primary(code.lower().replace("_", "-")) for code in (source, target)))

"""Requests in the shapes of DeepL's protocol. An option that cannot be honoured is refused."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, WithJsonSchema

from orchestrator.documents.rendering import AUTO
from orchestrator.serving.protocol import BaseRequest


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _tag_names(value: Any) -> Any:
    """A form separates them by commas."""
    if isinstance(parts := _listed(value), list) and all(isinstance(part, str) for part in parts):
        return [name.strip() for name in ",".join(parts).split(",") if name.strip()]
    return value


_Code = Annotated[str, Field(max_length=40)]
_Name = Annotated[str, Field(max_length=1024)]
_Tags = Annotated[frozenset[str], BeforeValidator(_tag_names)]
_Unsupported = Annotated[None, BeforeValidator(lambda value: value or None)]


class DeepLRequest(BaseRequest):
    expected = {
        "formality": "default, prefer_more or prefer_less, since the model has no formality",
        **dict.fromkeys(
            ("style_id", "custom_instructions", "translation_memory_id", "glossary_ids"),
            "left out, since this server does not support it",
        ),
    }

    api_key: str | None = Field(None, validation_alias=AliasChoices("api_key", "auth_key"))


class LanguagesRequest(DeepLRequest):
    type: Literal["source", "target"] = "source"
    resource: Literal["translate_text", "translate_document", "glossary"] = "translate_text"


class TranslationRequest(DeepLRequest):
    source_lang: _Code = AUTO
    target_lang: _Code
    glossary_id: str | None = None
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    style_id: _Unsupported = None
    custom_instructions: _Unsupported = None
    translation_memory_id: _Unsupported = None
    glossary_ids: _Unsupported = None


class TextRequest(TranslationRequest):
    text: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
    context: str = Field("", description="Chooses among exact matches, as a msgctxt does.")
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(str)] = "1"
    tag_handling: Literal["xml", "html"] | None = None
    outline_detection: bool = True
    ignore_tags: _Tags = frozenset()
    splitting_tags: _Tags = frozenset()
    non_splitting_tags: _Tags = frozenset()

    @property
    def texts(self) -> list[str]:
        return self.text


class DocumentRequest(TranslationRequest):
    file: UploadFile
    filename: str | None = None
    output_format: str | None = None


class DocumentKey(DeepLRequest):
    document_key: str = Field(max_length=100)


class LanguagePair(BaseModel):
    source_lang: _Code
    target_lang: _Code


class Entries(LanguagePair):
    entries: str
    entries_format: Literal["tsv", "csv"] = "tsv"


# Spelled out, because a reference would not resolve from inside the API description.
_Dictionary = Annotated[Entries, WithJsonSchema(Entries.model_json_schema())]


class DictionaryChoice(DeepLRequest, LanguagePair):
    pass


class DictionaryRequest(DeepLRequest, Entries):
    pass


class GlossaryRequestV2(DictionaryRequest):
    name: _Name


class GlossaryRequestV3(DeepLRequest):
    name: _Name
    dictionaries: list[_Dictionary] = Field(min_length=1)


class GlossaryPatch(DeepLRequest):
    name: _Name | None = None
    dictionaries: list[_Dictionary] = []


class DeepLProblem(BaseModel):
    message: str

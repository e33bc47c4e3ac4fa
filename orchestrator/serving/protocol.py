"""Requests and answers in the shapes of LibreTranslate's protocol, and their limits."""

from typing import Annotated, Any, ClassVar, Literal

from fastapi import UploadFile
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)
from pydantic.alias_generators import to_camel
from pydantic_core import from_json

from orchestrator.corpora.glossary import MAX_TERM_CHARACTERS
from orchestrator.documents.rendering import PlacedWarning, Segment
from orchestrator.languages import english_name
from orchestrator.store.records import Route
from orchestrator.text.confidence import Origin
from orchestrator.text.warnings import Kind, TextWarning

MAX_BYTES = 1_000_000
MAX_UPLOAD_BYTES = 10_000_000
MAX_TEXTS = 256
MAX_CHARACTERS = 50_000
MAX_TERMS = 10_000
MAX_SUGGESTED_CHARACTERS = 5_000

_OWN_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}  # LibreTranslate's, which no standard has


def _parsed(glossary: Any) -> Any:
    return from_json(glossary.removeprefix("\ufeff")) if isinstance(glossary, str) else glossary


_Term = Annotated[str, StringConstraints(pattern=r"\S", max_length=MAX_TERM_CHARACTERS)]
_Suggested = Annotated[  # one NUL would make the whole file unfit as a corpus
    str, StringConstraints(pattern=r"^\s*[^\s\x00][^\x00]*$", max_length=MAX_SUGGESTED_CHARACTERS)
]
_Code = Annotated[
    str, Field(max_length=40), AfterValidator(lambda code: _OWN_CODES.get(code.lower(), code))
]
Glossary = Annotated[
    dict[_Term, _Term],
    Field(max_length=MAX_TERMS, description="Terms and their translations; in a form, as JSON."),
    BeforeValidator(_parsed),
]


class BaseRequest(BaseModel):
    # What a field should be, where pydantic's own words would not help.
    expected: ClassVar[dict[str, str]] = {
        "q": "a text or a list of texts",
        "glossary": f"a JSON object of at most {MAX_TERMS} terms and their translations, "
        f"each of 1 to {MAX_TERM_CHARACTERS} characters",
    }

    api_key: str | None = None
    version: int | None = Field(None, description="Use this version, not the one in production.")

    @property
    def texts(self) -> list[str]:
        """What counts towards `MAX_TEXTS` and `MAX_CHARACTERS`."""
        return []


class DirectedRequest(BaseRequest):
    source: _Code = Field(description="A language code, or auto.")
    target: _Code


class DetectRequest(BaseRequest):
    q: str | list[str] = Field(description="A text, or a list of texts.")

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class TranslateRequest(DirectedRequest, DetectRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="How many other translations; at most 3 come.")
    glossary: Glossary = {}
    context: str = Field("", description="Chooses among exact matches, as a msgctxt does.")


class FileRequest(DirectedRequest):
    file: UploadFile
    glossary: Glossary = {}


class SuggestRequest(DirectedRequest):
    expected = dict.fromkeys(
        ("q", "s"), f"a text of 1 to {MAX_SUGGESTED_CHARACTERS} characters, without a NUL"
    )

    q: _Suggested = Field(description="The original text.")
    s: _Suggested = Field(description="Its suggested translation.")


class Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Detection(Answer):
    language: str
    confidence: float = Field(description="From 0 to 100.")
    sure: bool = Field(description="If not, the language is a guess, and the confidence is 0.")
    supported: bool = Field(description="Whether the model translates from this language.")


class Caveat(Answer):
    """What a translation could not keep, or what looks wrong with it."""

    kind: Kind | Literal["language", "unchanged", "more"]
    span: str
    message: str

    @classmethod
    def of(cls, warning: TextWarning) -> "Caveat":
        return cls(kind=warning.kind, span=warning.span, message=str(warning))

    @classmethod
    def guessed(cls, detection: Detection) -> "Caveat":
        message = f"could not tell the language, and assumed {english_name(detection.language)}"
        return cls(kind="language", span=detection.language, message=message)

    @classmethod
    def unchanged(cls, reason: str, language: str = "") -> "Caveat":
        return cls(kind="unchanged", span=language, message=f"not translated: {reason}")


class FileCaveat(Caveat):
    place: str = Field(description="A line of the uploaded file, or a paragraph of a Word file.")
    untranslated: bool = Field(description="Whether the text was left as it was because of this.")

    @classmethod
    def placed(cls, finding: PlacedWarning) -> "FileCaveat":
        return cls(
            kind=finding.warning.kind,
            span=finding.warning.span,
            message=str(finding),
            place=finding.place,
            untranslated=finding.untranslated,
        )


class Translated(Answer):
    translated_text: str | list[str]
    detected_language: Detection | list[Detection] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    warnings: list[Caveat] | list[list[Caveat]] | None = Field(
        None, description="If there are any."
    )
    confidence: float | list[float] = Field(description="From 0 to 1: an estimate of its chrF.")
    calibrated: bool | list[bool] = Field(description="If not, the confidence only ranks.")
    origin: Origin | list[Origin]
    match: int | list[int | None] | None = Field(None, description="The memory's, in percent.")
    route: Route | list[Route] = Field(description="pivot, if it went through a third language.")
    model: str
    version: int


class UnsureSegment(Answer):
    place: str
    source: str
    translated_text: str
    confidence: float
    calibrated: bool
    origin: Origin

    @classmethod
    def of(cls, segment: Segment) -> "UnsureSegment":
        return cls(
            place=segment.place,
            source=segment.source,
            translated_text=segment.translation,
            confidence=segment.estimate.confidence,
            calibrated=segment.estimate.is_calibrated,
            origin=segment.estimate.origin,
        )


class TranslatedFile(Answer):
    translated_file_url: str
    file_name: str
    warnings: list[FileCaveat]
    least_sure: list[UnsureSegment] = Field(description="What needs a person first.")
    detected_language: Detection | None
    model: str
    version: int


def _some_targets(description: str) -> Any:
    return Field([], description=description, exclude_if=lambda targets: not targets)


class NamedLanguage(Answer):
    code: str
    name: str


class LanguageEntry(NamedLanguage):
    targets: list[str]
    pivot_targets: list[str] = _some_targets("Those that go through a third language.")
    untested_targets: list[str] = _some_targets("Those that nothing trained or scored.")


class FrontendSettings(Answer):
    """What LibreTranslate's apps ask for before they offer anything."""

    char_limit: int = MAX_CHARACTERS
    frontend_timeout: int = Field(
        default=500, description="Milliseconds to wait after a keystroke."
    )
    api_keys: bool
    key_required: bool
    suggestions: bool
    files_translation: bool = True
    supported_files_format: list[str]
    language: dict[Literal["source", "target"], NamedLanguage] = Field(description="To start with.")


class Success(Answer):
    success: bool = True


class Health(Answer):
    status: Literal["ok"] = "ok"
    model: str
    version: int


class Problem(Answer):
    error: str

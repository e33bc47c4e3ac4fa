"""LibreTranslate's `/translate_file`: a file is uploaded, translated, and kept for download."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath
from urllib.parse import quote

import anyio
from fastapi import HTTPException, Request, UploadFile
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile as FormFile

from orchestrator.documents.document import Document
from orchestrator.documents.paths import translated_name
from orchestrator.documents.rendering import AUTO, Segment, TooMuchText
from orchestrator.formats.html import visible_text
from orchestrator.languages import Direction
from orchestrator.memory.memory import recall
from orchestrator.serving import downloads
from orchestrator.serving.batcher import QueueFull
from orchestrator.serving.live import Served
from orchestrator.serving.protocol import (
    Answer,
    Caveat,
    Detection,
    DirectedRequest,
    Glossary,
    buffered,
    validated,
)
from orchestrator.serving.service import Service, detect
from orchestrator.text.confidence import Origin
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules

MAX_UPLOAD_BYTES = 10_000_000
MAX_CHARACTERS = 500_000
MAX_AT_ONCE = 4  # files in one replica

_DRAINED_BYTES = 100_000_000
_DETECTED_CHARACTERS = 5_000


class FileRequest(DirectedRequest):
    file: UploadFile
    glossary: Glossary = {}


class FileCaveat(Caveat):
    place: str = Field(description="A line of the uploaded file, or a paragraph of a Word file.")
    untranslated: bool = Field(description="Whether the text was left as it was because of this.")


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


async def read_upload(request: Request) -> FileRequest:
    request = await buffered(request, MAX_UPLOAD_BYTES, _DRAINED_BYTES)
    form = await request.form(max_files=1, max_fields=20)
    if not isinstance(form.get("file"), FormFile):
        raise HTTPException(400, "file should be a file in a multipart form")
    return validated(request, form, FileRequest)


class FileService:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._running = 0

    async def translate(self, upload: FileRequest, request: Request) -> TranslatedFile:
        if self._running >= MAX_AT_ONCE:
            raise QueueFull(f"{MAX_AT_ONCE} files are being translated already; try again shortly")
        self._running += 1
        try:
            served = await self._service.version(upload.version, request.state.usage)
            return await run_in_threadpool(self._translate, served, upload, request)
        except TooMuchText as error:
            raise HTTPException(413, str(error)) from None
        finally:
            self._running -= 1
            await upload.file.close()

    def _translate(self, served: Served, upload: FileRequest, request: Request) -> TranslatedFile:
        name = re.sub(r"[^\w.@+-]", "_", PureWindowsPath(upload.file.filename or "").name)[-100:]
        content, lineage = upload.file.file.read(), served.translator.lineage
        if downloads.free_bytes() < len(content):
            raise QueueFull("too many translated files are waiting for download; try again later")
        detection = None
        if upload.source == AUTO:
            unknown = Direction(AUTO, lineage.target(upload.target))
            detection = _detect(served, Document(name, content, unknown, MAX_CHARACTERS).texts)
        source = detection.language if detection else upload.source
        direction = lineage.direction(source, upload.target)
        request.state.usage.direction = str(direction)
        known = partial(recall, served.translator.memories[direction])
        document = Document(name, content, direction, MAX_CHARACTERS, known)

        rules = TextRules(tuple(upload.glossary.items()))

        def translate(texts: Sequence[Text]) -> list[TextTranslation]:
            ruled = [text._replace(rules=rules) for text in texts]
            return anyio.from_thread.run(self._batch, served, direction, ruled, request)

        result = document.translate(translate)
        file_name = translated_name(name, direction)
        kept_as = downloads.keep(file_name, result.content)
        return TranslatedFile(
            translated_file_url=str(request.url_for("download_file", name=quote(kept_as))),
            file_name=file_name,
            warnings=[
                FileCaveat(
                    place=f.place,
                    untranslated=f.untranslated,
                    message=str(f),
                    **f.warning._asdict(),
                )
                for f in result.warnings
            ],
            least_sure=list(map(UnsureSegment.of, result.least_sure())),
            detected_language=detection,
            model=self._service.live.name,
            version=served.number,
        )

    async def _batch(
        self, served: Served, direction: Direction, texts: Sequence[Text], request: Request
    ) -> list[TextTranslation]:
        """Translate some of a file's texts. It waits out a full queue, to keep the work done."""
        while not await request.is_disconnected():
            try:
                results = await self._service.batcher.translate(served, direction, texts, 1)
            except QueueFull:
                await asyncio.sleep(1)
            else:
                request.state.usage.source_tokens += sum(r.source_tokens for r in results)
                request.state.usage.target_tokens += sum(r.target_tokens for r in results)
                return results
        raise HTTPException(499, "the client has gone")


def _detect(served: Served, texts: Sequence[Text]) -> Detection:
    words = (visible_text(t.content) if t.format == "html" else t.content for t in texts[:500])
    return detect(served, [" ".join(words)[:_DETECTED_CHARACTERS]])[0]

"""Translates uploaded files, a few at a time, and keeps the results for download."""

import asyncio
import threading
import time
import unicodedata
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool

from orchestrator.documents.document import Document, format_of
from orchestrator.documents.paths import translated_name
from orchestrator.documents.rendering import AUTO, Limits, PlacedWarning, TooMuchText
from orchestrator.errors import InputError
from orchestrator.formats.html import visible_text
from orchestrator.languages import Direction, english_name
from orchestrator.memory.memory import recall
from orchestrator.serving import downloads
from orchestrator.serving.batcher import QueueFull
from orchestrator.serving.detection import detect
from orchestrator.serving.live import Served
from orchestrator.serving.metrics import Usage
from orchestrator.serving.protocol import Caveat, Detection, FileCaveat, UnsureSegment
from orchestrator.serving.service import Service
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules

MAX_CHARACTERS = 500_000
MAX_WRITTEN_CHARACTERS = 5_000_000
MAX_AT_ONCE = 8  # files in one replica
MAX_AT_ONCE_A_CALLER = 4
MAX_WARNINGS = 1_000

_DETECTED_CHARACTERS = 5_000
_IN_NAMES = ".@+-_\u200c\u200d"  # besides letters; Persian and Indic words need the two joiners
_WHOLE = "as a whole"  # the place of a warning that is about no one entry


class Upload(NamedTuple):
    name: str  # as the caller gave it
    content: bytes
    source: str  # or AUTO
    target: str
    rules: TextRules
    caller: str


class FileResult(NamedTuple):
    file_name: str
    kept_as: str  # see `downloads`
    characters: int  # of the text that was translated
    warnings: list[FileCaveat]
    least_sure: list[UnsureSegment]
    detection: Detection | None


class FileService:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE)
        self._callers: list[str] = []  # one for each job whose thread has not ended

    async def start(
        self, served: Served, upload: Upload, usage: Usage
    ) -> asyncio.Future[FileResult]:
        """Begin to translate a file, or refuse it at once. Cancel the future to stop the work."""
        job = _FileJob(self._service, served, upload, usage)
        await run_in_threadpool(downloads.require_room, upload.caller, len(upload.content))
        if self._callers.count(upload.caller) >= MAX_AT_ONCE_A_CALLER:
            raise QueueFull(
                f"{MAX_AT_ONCE_A_CALLER} of your files are being translated; try again shortly"
            )
        if len(self._callers) >= MAX_AT_ONCE:
            raise QueueFull(f"{MAX_AT_ONCE} files are being translated already; try again shortly")

        # A thread cannot be cancelled, only asked to stop. It keeps its place until it has.
        self._callers.append(upload.caller)
        loop, work = asyncio.get_running_loop(), self._threads.submit(job.run)
        work.add_done_callback(
            lambda _: loop.call_soon_threadsafe(self._callers.remove, upload.caller)
        )
        result = asyncio.wrap_future(work)
        result.add_done_callback(lambda _: job.abandoned.set())
        return result


class _FileJob:
    """The work on one file. It is made on the event loop, and `run` in a thread."""

    def __init__(self, service: Service, served: Served, upload: Upload, usage: Usage) -> None:
        self._service, self._served, self._upload, self._usage = service, served, upload, usage
        self._loop, self._lineage = asyncio.get_running_loop(), served.translator.lineage
        self._name = _safe_name(upload.name)
        self._target = self._lineage.target(upload.target)
        self._limits = Limits(MAX_CHARACTERS, MAX_WRITTEN_CHARACTERS, self._stop_if_abandoned)
        self.abandoned = threading.Event()
        # These refuse what can be refused without reading the file.
        format_of(self._name)
        if upload.source != AUTO:
            self._lineage.direction(upload.source, upload.target)

    def run(self) -> FileResult:
        try:
            return self._translate()
        except TooMuchText as error:
            raise HTTPException(413, str(error)) from None

    def _translate(self) -> FileResult:
        upload = self._upload
        detection = self._detect() if upload.source == AUTO else None
        source = detection.language if detection else upload.source
        direction = self._lineage.direction(source, upload.target)
        self._usage.direction = str(direction)
        known = partial(recall, self._served.translator.memories[direction])
        document = Document(self._name, upload.content, direction, self._limits, known)
        result = document.translate(partial(self._translate_batch, direction))

        overall = []
        if not (document.texts or result.segments):
            overall.append(Caveat.unchanged("the file has nothing to translate"))
        elif detection and not detection.sure:
            overall.append(Caveat.guessed(detection))
        file_name = translated_name(self._name, direction)
        self._stop_if_abandoned()
        return FileResult(
            file_name,
            downloads.keep(file_name, result.content, upload.caller),
            sum(len(text.content) for text in document.texts),
            _listed(overall, result.warnings),
            list(map(UnsureSegment.of, result.least_sure())),
            detection,
        )

    def _detect(self) -> Detection:
        unknown = Direction(AUTO, self._target)
        texts = Document(self._name, self._upload.content, unknown, self._limits).texts[:500]
        words = " ".join(
            visible_text(t.content) if t.format == "html" else t.content for t in texts
        )
        detection = detect(self._served, words[:_DETECTED_CHARACTERS], self._target)
        language = english_name(detection.language)
        if detection.language == self._served.listed_codes[self._target]:
            problem = f"seems to be in {language} already"
        elif not detection.supported:
            problem = f"looks like {language}, which the model does not translate from"
        else:
            return detection
        raise InputError(f"{self._name} {problem}; if that is wrong, choose its language")

    def _translate_batch(
        self, direction: Direction, texts: Sequence[Text]
    ) -> list[TextTranslation]:
        """Translate some of the file's texts. It waits out a full queue, to keep the work done."""
        ruled = [text._replace(rules=self._upload.rules) for text in texts]
        while True:
            self._stop_if_abandoned()
            batch = self._service.batcher.translate(
                self._served, direction, ruled, 1, self.abandoned
            )
            try:
                results = asyncio.run_coroutine_threadsafe(batch, self._loop).result()
            except QueueFull:
                time.sleep(1)
            else:
                self._usage.count(results)
                return results

    def _stop_if_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise CancelledError


def _safe_name(path: str) -> str:
    """A file's name without its folder, and with `_` for all but letters, marks and digits."""
    name = PureWindowsPath(path).name[-100:]
    return "".join(
        c if unicodedata.category(c)[0] in "LMN" or c in _IN_NAMES else "_" for c in name
    )


def _listed(overall: Sequence[Caveat], findings: Sequence[PlacedWarning]) -> list[FileCaveat]:
    """A file's warnings. Of too many, those about text that was left untranslated come first."""
    if (unlisted := len(findings) - MAX_WARNINGS) > 0:
        findings = sorted(findings, key=lambda finding: not finding.untranslated)[:MAX_WARNINGS]
        message = f"{unlisted:,} more warnings are not listed; split the file to see them"
        overall = [*overall, Caveat(kind="more", span=str(unlisted), message=message)]
    return [
        *(FileCaveat(place=_WHOLE, untranslated=c.kind == "unchanged", **dict(c)) for c in overall),
        *map(FileCaveat.placed, findings),
    ]

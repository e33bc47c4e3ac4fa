"""Writing one file's translation, or bringing it up to date. What a person has edited stays."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.corpora.readers.records import (
    MERGED,
    Record,
    RecordedMessage,
    State,
    checksum_of,
    digest,
)
from orchestrator.corpora.readers.unreviewed import record_path
from orchestrator.documents.document import MAX_BYTES, Document, TranslatedDocument
from orchestrator.documents.merging import Merge
from orchestrator.documents.results import TranslatedFile
from orchestrator.documents.reuse import Reuse
from orchestrator.documents.settings import Settings
from orchestrator.errors import InputError
from orchestrator.formats.keyed import PARSERS, Catalogue
from orchestrator.memory.memory import recall
from orchestrator.progress import Progress, Watcher
from orchestrator.store.files import replacing
from orchestrator.text.layer import Text, TextTranslation


def update(
    source: Path, output: Path, settings: Sequence[Settings], watch: Watcher, is_named: bool = False
) -> list[TranslatedFile]:
    """Translate `source` into `output` with each of `settings` in turn.

    An output that the user has `named` may be replaced even if something else has written it.
    """
    content, on_disk = _read(source), _read(output) if output.exists() else None
    source_language, targets = settings[0].direction.source, [s.direction.target for s in settings]
    record = Record.beside(output) if on_disk is not None else None
    is_edited = on_disk is not None and (
        record.checksum != checksum_of(on_disk) if record else not is_named
    )
    if record and not set(record.languages) <= set(targets) and (is_edited or not is_named):
        raise InputError(
            f"{output} is a translation into {' and '.join(record.languages)}; delete it, or "
            "give --output another name"
        )
    if is_edited and source.suffix.lower() not in PARSERS:
        return [_kept(source, output, target, record, checksum_of(content)) for target in targets]

    def catalogue(path: Path, text: bytes) -> Catalogue:
        return Catalogue.of_file(path, source.suffix.lower(), text, [source_language, *targets])

    merge = None
    if is_edited and on_disk is not None:
        merge = Merge(output, catalogue(output, on_disk), catalogue(source, content), record)
    earlier, translations = record.translations if record else {}, dict[str, object]()
    results, written = [], content
    for target_settings in settings:
        document = _document(source, written, target_settings, merge)
        _check_writable(output)
        reuse = Reuse(target_settings, document.texts, earlier)
        results.append(_translated(document, reuse, target_settings, watch))
        written = results[-1].content
        translations |= reuse.stored
    if merge:
        written = merge.with_messages_of(catalogue(output, written))
    new_record = Record(
        checksum=MERGED if merge else checksum_of(written),
        source_language=source_language,
        languages=targets,
        source_checksum=checksum_of(content),
        translations=translations,
    )
    if source.suffix.lower() in PARSERS:
        sources, texts = catalogue(source, content).texts, catalogue(output, written).texts
        new_record.messages = _recorded(sources, texts, merge.kept if merge else {})
    _write(output, written, on_disk, new_record)
    return [
        TranslatedFile(
            source,
            "unchanged" if written == on_disk else "translated",
            target,
            output,
            warnings=result.warnings,
            outdated=merge.outdated if merge else (),
            segments=result.segments,
        )
        for target, result in zip(targets, results, strict=True)
    ]


def _kept(
    source: Path, output: Path, target: str, record: Record | None, source_checksum: str
) -> TranslatedFile:
    reason = "edited since it was translated" if record else "not written by translate"
    outdated = (
        f"{output} has been edited, and {source} has changed since; bring it up to date and "
        f"delete {record_path(output).name}, or delete it to have it translated anew"
    )
    is_outdated = record and record.source_checksum not in ("", source_checksum)
    return TranslatedFile(
        source, "kept", target, output, reason, (), [outdated] if is_outdated else ()
    )


def _document(source: Path, content: bytes, settings: Settings, merge: Merge | None) -> Document:
    not_needed = merge.not_needed() if merge else set()

    def known(text: Text) -> TextTranslation | None:
        if (text.content, text.context) in not_needed:
            return TextTranslation([text.content], 0, 0)
        return recall(settings.memory, text)

    return Document(str(source), content, settings.direction, recall=known)


def _translated(
    document: Document, reuse: Reuse, settings: Settings, watch: Watcher
) -> TranslatedDocument:
    def watch_new_texts(progress: Progress) -> None:
        if progress.finished and reuse.reused_count:
            note = f"texts translated: {reuse.new_count}, unchanged: {reuse.reused_count}"
            progress = replace(progress, note=note)
        if reuse.new_count or not reuse.reused_count:
            watch(replace(progress, task=f"{progress.task} → {settings.direction.target}"))

    return document.translate(reuse.translate, watch_new_texts, settings.min_confidence)


def _recorded(
    sources: Mapping[str, str], texts: Mapping[str, str], kept: Mapping[str, State]
) -> dict[str, RecordedMessage]:
    return {
        key: RecordedMessage(kept.get(key, "machine"), digest(sources.get(key, "")), digest(text))
        for key, text in texts.items()
        if text or key in kept
    }


def _read(path: Path) -> bytes:
    """A file's content, or enough of it to tell that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _check_writable(output: Path) -> None:
    """An output that cannot be written fails before the work, not after."""
    try:
        (folder := output.resolve().parent).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None


def _write(output: Path, content: bytes, replaced: bytes | None, record: Record) -> None:
    """The record goes first, so that a model's text is never there without it."""
    if (_read(output) if output.exists() else None) != replaced:
        raise InputError(f"{output} was changed while it was being translated; run again")
    if content == replaced:
        record.write_beside(output)
        return
    with replacing(output.resolve()) as draft:
        draft.write_bytes(content)
        if replaced is not None:
            shutil.copymode(output, draft)
        record.write_beside(output)

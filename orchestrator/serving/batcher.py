"""Shares a replica's engines between requests, a batch of sentences at a time.

Each request has a thread for its text layer, which puts its sentences in line as a job and waits.
Whenever a decoder is free, one thread gives it a batch of the job whose turn it is. That job then
goes to the back of the line, so a long one neither holds up others nor leaves a decoder idle.
"""

import asyncio
import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from orchestrator.engines.pool import Engine
from orchestrator.engines.search import Capacity
from orchestrator.languages import Direction
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.serving.live import Served
from orchestrator.serving.options import MAX_WAITING, THREADS
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.search import Beam, Query

_MAX_WAITING_CHARACTERS = 500_000
_TOKENS_AT_ONCE = 1_500  # of source text, in all decoders; it keeps turns of long sentences short
_OVERTAKING_SECONDS = 1.0  # after waiting this long, a job is passed by no later batch
_SHORT_CHARACTERS = 1_000  # someone is probably looking at the screen until such a request is back
_SHORT_TURNS_SECONDS = 60  # for so long after one had to wait for a decoder, batches are halved
_TEXT_THREADS = 2  # at work at once; more would only starve the decoding threads of the GIL


class QueueFull(Exception):
    """More requests are waiting than the replica will keep."""


@dataclass(eq=False)
class _Request:
    served: Served
    characters: int
    abandoned: threading.Event | None
    is_awaited: bool = True  # until it is answered, or its client has gone

    @property
    def is_wanted(self) -> bool:
        return self.is_awaited and not (self.abandoned and self.abandoned.is_set())


@dataclass(frozen=True)
class _Sentence:
    query: Query
    beam: Future[Beam] = field(default_factory=Future)


@dataclass(eq=False)
class _Job:
    """The sentences that a request needs decoded before its text layer can go on."""

    request: _Request
    view: View
    precision: Precision
    is_steered: bool
    waiting: deque[_Sentence]  # those that are in no batch yet
    since: float = field(default_factory=time.monotonic)  # its arrival, or its last turn

    @property
    def key(self) -> tuple[object, ...]:
        """What jobs must have in common to be decoded together."""
        view = self.view
        return self.request.served, view.key, view.direction, self.precision, self.is_steered

    def fail(self, error: BaseException) -> None:
        while self.waiting:
            self.waiting.popleft().beam.set_exception(error)

    def loaded_engine(self) -> Engine | None:
        return self.request.served.translator.pool.loaded(
            self.view, self.precision, self.is_steered
        )

    def load(self) -> Engine:
        return self.request.served.translator.pool.engine(
            self.view, self.precision, self.is_steered
        )


class _Load(NamedTuple):
    """An engine that loads for a job. It is held until that job's turn, against eviction."""

    job: _Job
    engine: Future[Engine]


class _Turn(NamedTuple):
    """A batch that is being decoded."""

    job: _Job
    decoders: int  # of its engine
    decoding: Future[None]


class Batcher:
    """Decodes requests in turns. A batch is whatever waits when a decoder is free."""

    def __init__(self) -> None:
        self._waiting: set[_Request] = set()  # the event loop's own
        self._request_threads = ThreadPoolExecutor(MAX_WAITING)
        self._text_work = threading.Semaphore(_TEXT_THREADS)
        self._events: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()  # None: work ended
        self._line: list[_Job] = []  # by `since`; from here on, `thread`'s own
        self._decoders = ThreadPoolExecutor(THREADS)
        self._running: list[_Turn] = []
        self._loader = ThreadPoolExecutor(1)
        self._load: _Load | None = None
        self._weights_in_place = ""
        self._short_turns_until = 0.0
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    async def translate(
        self,
        served: Served,
        direction: Direction,
        texts: Sequence[Text],
        n_best: int,
        abandoned: threading.Event | None = None,
    ) -> list[TextTranslation]:
        """Cancelling it stops the work soon. `abandoned` does too, and then it waits for that."""
        characters = sum(request.characters for request in self._waiting)
        if len(self._waiting) >= MAX_WAITING or characters >= _MAX_WAITING_CHARACTERS:
            raise QueueFull(f"{len(self._waiting)} requests are waiting already; try again shortly")
        request = _Request(served, sum(len(text.content) for text in texts), abandoned)

        def translate() -> list[TextTranslation]:
            with self._text_work:
                if not request.is_wanted:
                    raise CancelledError
                search = partial(self._search_in_turns, request)
                return served.translator.translate_texts(
                    texts, direction, count=n_best, search=search
                )

        self._waiting.add(request)
        try:
            return await asyncio.wrap_future(self._request_threads.submit(translate))
        finally:
            request.is_awaited = False
            self._waiting.remove(request)

    def _search_in_turns(
        self, request: _Request, view: View, precision: Precision, queries: list[Query]
    ) -> list[Beam]:
        if not (sentences := list(map(_Sentence, queries))):
            return []
        # Like lengths end together, and a short last batch leaves the other decoders least idle.
        longest_first = sorted(sentences, key=lambda sentence: -len(sentence.query.ids))
        self._text_work.release()
        try:
            is_steered = bool(queries[0].examples)
            self._events.put(_Job(request, view, precision, is_steered, deque(longest_first)))
            for sentence in longest_first:  # as they are decoded, so that a fault ends it at once
                sentence.beam.result()
        finally:
            self._text_work.acquire()
        return [sentence.beam.result() for sentence in sentences]

    def _work(self) -> None:
        while True:
            if job := self._events.get():
                self._line.append(job)
                if self._running and job.request.characters <= _SHORT_CHARACTERS:
                    self._short_turns_until = time.monotonic() + _SHORT_TURNS_SECONDS
            while self._events.empty() and self._take_turn():
                pass

    def _take_turn(self) -> bool:
        """Start the next batch and the next load, where they can start. True if a batch did."""
        self._drop_finished()
        engines = {job: job.loaded_engine() for job in self._line}
        cold = next((job for job in self._line if not engines[job]), None)
        first = self._next_in_turn([job for job in self._line if engines[job]])
        engine = engines[first] if first else None
        del engines  # only the one whose turn it is must outlast a load
        has_started = bool(first and engine and self._start(first, engine))
        if cold and not self._load:
            self._load = _Load(cold, self._loader.submit(cold.load))
            self._load.engine.add_done_callback(self._wake)
        return has_started

    def _drop_finished(self) -> None:
        for turn in [turn for turn in self._running if turn.decoding.done()]:
            self._running.remove(turn)
            self._send_to_back(turn.job)  # behind those that came during its turn
        for job in self._line:
            if not job.request.is_wanted:
                job.fail(CancelledError())
        if self._load and self._load.engine.done():
            if error := self._load.engine.exception():
                self._load.job.fail(error)
            if not self._load.job.waiting:
                self._load = None
        self._line = [job for job in self._line if job.waiting]

    def _next_in_turn(self, jobs: list[_Job]) -> _Job | None:
        """A job for the overlay that is in place, or else the one that has waited longest."""
        if jobs and time.monotonic() - jobs[0].since < _OVERTAKING_SECONDS:
            return next((j for j in jobs if j.view.weights_key == self._weights_in_place), jobs[0])
        return next(iter(jobs), None)

    def _start(self, first: _Job, engine: Engine) -> bool:
        """Start a batch of `first`; False if no decoder is free. A lone decoder uses every core."""
        decoders = engine.capacity.decoders
        if len(self._running) >= min([decoders, *(turn.decoders for turn in self._running)]):
            return False
        parts = self._take_batch(first, engine.capacity)
        if self._load and self._load.job in parts:
            self._load = None
        self._weights_in_place = first.view.weights_key
        self._send_to_back(first)
        decoding = self._decoders.submit(_decode, first, list(parts.values()), engine)
        self._running.append(_Turn(first, decoders, decoding))
        decoding.add_done_callback(self._wake)
        return True

    def _send_to_back(self, job: _Job) -> None:
        job.since = time.monotonic()
        self._line = sorted(self._line, key=lambda other: other is job)

    def _take_batch(self, first: _Job, capacity: Capacity) -> dict[_Job, list[_Sentence]]:
        """As many of `first`'s sentences as a batch holds, and then other jobs that fit whole."""
        batch, most = list[_Sentence](), self._batch_sentences(capacity)

        def fits(more: Collection[_Sentence]) -> bool:
            if len(batch) + len(more) > most:
                return False
            tokens = sum(len(sentence.query.ids) for sentence in (*batch, *more))
            return not batch or tokens * capacity.decoders <= _TOKENS_AT_ONCE

        while first.waiting and fits([first.waiting[0]]):
            batch.append(first.waiting.popleft())
        parts = {first: list(batch)}
        for job in self._line:
            if job is not first and job.key == first.key and fits(job.waiting):
                parts[job] = list(job.waiting)
                batch += job.waiting
                job.waiting.clear()
        return parts

    def _batch_sentences(self, capacity: Capacity) -> int:
        """Full batches are the fastest, but on one core each they take seconds.

        Halves let short requests in sooner, and keep all decoders busy to the end of the work.
        """
        decoders, full = capacity
        is_bulk = sum(len(job.waiting) for job in self._line) >= decoders * full
        may_take_long = is_bulk and time.monotonic() >= self._short_turns_until
        return full if decoders == 1 or may_take_long else full // 2

    def _wake(self, _: object) -> None:
        self._events.put(None)


def _decode(job: _Job, parts: list[list[_Sentence]], held: Engine) -> None:
    """Decode the sentences of jobs with `job`'s key. Their engine stays loaded while `held`."""
    sentences, translator = list(itertools.chain(*parts)), job.request.served.translator
    try:
        beams = translator.search(job.view, job.precision, [s.query for s in sentences])
    except Exception as error:
        if len(parts) == 1:
            for sentence in sentences:
                sentence.beam.set_exception(error)
        else:  # one request's fault must not fail its neighbours
            for part in parts:
                _decode(job, [part], held)
        return
    for sentence, beam in zip(sentences, beams, strict=True):
        sentence.beam.set_result(beam)

"""Answers from a store that others write: its writer's while there is one, and else from a copy in memory."""

import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic

from attrwalk_stream.engine import Engine
from attrwalk_stream.errors import AttrwalkError, StoreError, UnknownOperationError, WriterGoneError
from attrwalk_stream.serving.answers import WORK_PER_SURVEY, Answers
from attrwalk_stream.serving.pulse import with_state
from attrwalk_stream.serving.values import Values
from attrwalk_stream.store.access import snapshot
from attrwalk_stream.store.channel import ask
from attrwalk_stream.store.database import file_marks, require_store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.lock import Writer, running_writer

STATUS_SECONDS, ANSWER_SECONDS = 5.0, 120.0


class Follower:
    """It holds the store's lock only while it loads, so scheduled runs come and go."""

    def __init__(self, folder: Path) -> None:
        require_store(folder)
        self._folder, self._loading = folder, threading.Lock()
        self._answers: Answers | None = None
        self._loaded: object = None
        self._next_copy = 0.0
        self._last_status = with_state(Head().status())

    def __call__(self, name: str, arguments: Values) -> Values:
        writer = running_writer(self._folder)
        if writer and writer.port:
            try:
                return self._from(writer, name, arguments)
            except WriterGoneError:
                pass
            except TimeoutError:
                if name != "status":
                    raise StoreError(f"the store's writer, process {writer.pid}, does not answer") from None
                return self._last_status | {"state": "stalled"}
        return self._current(is_due=writer is None)(name, arguments)

    def _from(self, writer: Writer, name: str, arguments: Values) -> Values:
        if name == "status":
            self._last_status = with_state(ask(writer, "status", STATUS_SECONDS))
            return self._last_status
        try:
            return ask(writer, "answer", ANSWER_SECONDS, question=name, arguments=arguments)
        except UnknownOperationError:  # a program's own `Engine`, which can only make copies
            revision = self._from(writer, "status", {})["revision"]
            with self._loading:  # what is erased must go at once
                is_revised = not self._answers or self._answers.status()["revision"] != revision
            return self._current(is_due=is_revised or monotonic() >= self._next_copy)(name, arguments)

    def _current(self, is_due: bool) -> Answers:
        with self._loading:
            if self._answers is None or (is_due and self._loaded != file_marks(self._folder)):
                started, self._answers = monotonic(), None  # two graphs may not fit
                files = file_marks(self._folder)
                with snapshot(self._folder) as store:
                    answers = Answers(Engine(store, {}))
                    answers.keep_what_needs_the_store()
                with suppress(AttrwalkError):
                    answers.recommend("", None, 1, False, False)  # loads the kernels and the scorer
                self._answers, self._loaded, self._last_status = answers, files, answers.status()
                self._next_copy = started + WORK_PER_SURVEY * (monotonic() - started)
            return self._answers

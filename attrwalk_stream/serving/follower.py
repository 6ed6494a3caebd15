"""Serves a store that another process writes: through its writer if one is running, or else from a copy in memory."""

import threading
from contextlib import suppress
from pathlib import Path

from attrwalk_stream.errors import AttrwalkError, StoreError, WriterGoneError
from attrwalk_stream.queries.answers import Answers
from attrwalk_stream.queries.dispatch import dispatch
from attrwalk_stream.queries.json_values import Values
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.store.access import snapshot, with_gone_writer
from attrwalk_stream.store.channel import ask
from attrwalk_stream.store.files import file_marks, require_store
from attrwalk_stream.store.head import Head
from attrwalk_stream.store.lock import running_writer

STATUS_SECONDS, ANSWER_SECONDS = 5.0, 120.0


class Follower:
    """Answers requests for a store. It keeps the store open only while loading."""

    def __init__(self, folder: Path) -> None:
        require_store(folder)
        self._folder, self._loading = folder, threading.Lock()
        self._answers: Answers | None = None
        self._loaded: object = None
        self._last_status = Head().status()

    def __call__(self, name: str, arguments: Values) -> Values:
        answer = self._answer(name, arguments)
        return with_gone_writer(answer, self._folder) if name == "status" else answer

    def _answer(self, name: str, arguments: Values) -> Values:
        writer = running_writer(self._folder)
        if writer and writer.port:
            try:
                answer = ask(writer, name, STATUS_SECONDS if name == "status" else ANSWER_SECONDS, **arguments)
                self._last_status = answer if name == "status" else self._last_status
                return answer
            except WriterGoneError:
                pass
            except TimeoutError:
                if name != "status":
                    raise StoreError(f"the store's writer, process {writer.pid}, does not answer") from None
                return self._last_status | {"source": "stalled"}
        return dispatch(self._current(may_reload=writer is None), name, arguments)

    def _current(self, may_reload: bool) -> Answers:
        with self._loading:
            if self._answers is None or (may_reload and self._loaded != file_marks(self._folder)):
                self._answers = None  # free the old graph first, since two may not fit in memory
                files = file_marks(self._folder)
                with snapshot(self._folder) as store:
                    answers = Answers(Coordinator(store, {}))
                    answers.keep_what_needs_the_store()
                with suppress(AttrwalkError):
                    # This loads the kernels and the scorer.
                    answers.recommend("", None, k=1, new_only=False, explain=False, exclude=[], where={})
                self._answers, self._loaded, self._last_status = answers, files, answers.status()
            return self._answers

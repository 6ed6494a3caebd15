"""The scorer that is in training. It takes over at a fixed position in the log, however long its training takes."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

from attrwalk_stream.arrays import Snapshot, Stateful
from attrwalk_stream.prediction.scorer import Scorer

NOBODY = 0


class Succession(Stateful):
    SAVED = ("heir", "due")

    def __init__(self) -> None:
        self.heir, self.due = Scorer(), NOBODY
        self.may_use_a_thread = False
        self._training: Future[Scorer] | None = None

    @property
    def is_training(self) -> bool:
        return self._training is not None and not self._training.done()

    def begin(self, train: Callable[[], Scorer], due: int, is_awaited: bool) -> None:
        """`train` must read nothing that may change."""
        self.due, self._training = due, None
        if self.may_use_a_thread and not is_awaited:
            trainer = ThreadPoolExecutor(1)
            self._training = trainer.submit(copy_context().run, train)
            trainer.shutdown(wait=False)
        else:
            self.heir = train()

    def heir_at(self, position: int) -> Scorer | None:
        if self.due == NOBODY or position < self.due:
            return None
        self._wait()
        heir, self.heir, self.due = self.heir, Scorer(), NOBODY
        return heir

    def snapshot(self, prefix: str = "") -> Snapshot:
        self._wait()
        return super().snapshot(prefix)

    def _wait(self) -> None:
        if self._training:
            self.heir, self._training = self._training.result(), None

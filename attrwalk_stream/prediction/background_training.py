"""Trains the next scorer in the background. It takes over at a fixed log position, however long training takes."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

from attrwalk_stream.numeric.state import Snapshot, Stateful
from attrwalk_stream.prediction.scorer import Scorer

NOT_TRAINING = 0


class BackgroundTraining(Stateful):
    SAVED = ("next_scorer", "due")

    def __init__(self) -> None:
        self.next_scorer, self.due = Scorer(), NOT_TRAINING
        self.may_use_a_thread = False
        self._training: Future[Scorer] | None = None

    @property
    def is_training(self) -> bool:
        return self._training is not None and not self._training.done()

    def begin(self, train: Callable[[], Scorer], due: int, is_awaited: bool) -> None:
        """Start training a scorer that takes over at log position `due`.

        `train` may run on another thread, so it must not read anything that can change.
        """
        self.due, self._training = due, None
        if self.may_use_a_thread and not is_awaited:
            trainer = ThreadPoolExecutor(1)
            self._training = trainer.submit(copy_context().run, train)
            trainer.shutdown(wait=False)
        else:
            self.next_scorer = train()

    def scorer_due_at(self, position: int) -> Scorer | None:
        if self.due == NOT_TRAINING or position < self.due:
            return None
        self._wait()
        next_scorer, self.next_scorer, self.due = self.next_scorer, Scorer(), NOT_TRAINING
        return next_scorer

    def snapshot(self, prefix: str = "") -> Snapshot:
        self._wait()
        return super().snapshot(prefix)

    def _wait(self) -> None:
        if self._training:
            self.next_scorer, self._training = self._training.result(), None

"""Progress on standard error: a bar on a terminal, an occasional log line elsewhere. Quick work shows nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger(__name__)

SHOWN_AFTER_SECONDS, LOG_EVERY_SECONDS = 0.5, 10
stderr = Console(stderr=True, highlight=False)


@contextmanager
def progress(doing: str, total: int | None, unit: str = "records") -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the progress by a given number of records."""
    bar = Progress(TextColumn(doing), BarColumn(), TextColumn("{task.description}"), console=stderr, transient=True)
    task, is_terminal = bar.add_task("", total=total), stderr.is_terminal
    started, done, done_when_told = monotonic(), 0, 0
    due = started + (SHOWN_AFTER_SECONDS if is_terminal else LOG_EVERY_SECONDS)

    def advance(records: int) -> None:
        nonlocal done, due, done_when_told
        done += records
        if monotonic() < due or done == done_when_told:
            return
        text, done_when_told = _worded(done, total, unit, monotonic() - started), done
        due = monotonic() + (0.1 if is_terminal else LOG_EVERY_SECONDS)
        if not is_terminal:
            log.info("%s: %s", doing, text)
            return
        bar.update(task, completed=done, description=text)
        if not bar.live.is_started:
            shown.enter_context(bar)

    with ExitStack() as shown:
        yield advance


def _worded(done: int, total: int | None, unit: str, seconds: float) -> str:
    rate = done / seconds
    speed = f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.2g} a second"
    if not total:
        return f"{done:,} {unit}, {speed}"
    return f"{done:,} of {total:,} {unit}, {speed}, {timedelta(seconds=round(max(total - done, 0) / rate))} left"

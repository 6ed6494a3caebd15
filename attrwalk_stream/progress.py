"""Progress on standard error: a bar on a terminal, an occasional log line elsewhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

log = logging.getLogger(__name__)

LOG_EVERY_SECONDS = 10
stderr = Console(stderr=True, highlight=False)


@contextmanager
def progress(doing: str, total: int | None, unit: str = "records") -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each further number of records."""
    clock = TimeElapsedColumn() if total is None else TimeRemainingColumn(elapsed_when_finished=True)
    columns = TextColumn(doing), BarColumn(), TextColumn("{task.description}"), clock
    started = logged = monotonic()
    done = done_when_logged = 0

    def advance(records: int) -> None:
        nonlocal done, logged, done_when_logged
        done += records
        of_total = f" of {total:,}" if total else ""
        text = f"{done:,}{of_total} {unit}, {done / max(monotonic() - started, 1e-3):,.0f} a second"
        bar.update(task, completed=done, description=text)
        if bar.disable and done > done_when_logged and monotonic() - logged > LOG_EVERY_SECONDS:
            log.info("%s: %s", doing, text)
            logged, done_when_logged = monotonic(), done

    with Progress(*columns, console=stderr, disable=not stderr.is_terminal or total == 0) as bar:
        task = bar.add_task("", total=total)
        yield advance

"""How the stream is doing now, and how it has lately."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.queries.json_values import Values

KEPT_SAMPLES, SMOOTHED_OVER = 600, 5
SILENT_SECONDS = 300
"""An ingest loop that has not come round for this long is stuck, whatever it last said."""


def with_state(status: Values) -> Values:
    """The status as the API gives it."""
    is_stuck = time.time() - status.get("heard", float("inf")) > SILENT_SECONDS
    return status | {"commit": status["events"], "state": "stalled" if is_stuck else status.get("source", "idle")}


class RateSampler:
    """Reads the status every second, which also keeps a followed store loaded."""

    def __init__(self, status: Callable[[], Values]) -> None:
        self._status, self.samples = status, deque[Values](maxlen=KEPT_SAMPLES)

    def sample_until(self, stop: threading.Event) -> None:
        counts = deque[tuple[float, int]](maxlen=SMOOTHED_OVER)  # a batch may take longer than a second
        while not stop.wait(1.0 if counts else 0.1):
            with suppress(AttrwalkError):  # requests report it
                status = self._status()
                counts.append((time.monotonic(), status["events"]))
                (then, before), (now, events) = counts[0], counts[-1]
                rate = max(events - before, 0) / max(now - then, 1.0)
                self.samples.append({"time": time.time(), "rate": rate, "lag": status.get("lag", 0)})

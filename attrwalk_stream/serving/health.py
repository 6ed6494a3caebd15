"""The stream's current state, and its recent rate and lag."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from attrwalk_stream.errors import AttrwalkError
from attrwalk_stream.queries.json_values import Values

UNHEALTHY = ("stalled", "writer gone")
KEPT_SAMPLES, SMOOTHED_OVER = 600, 5
SILENT_SECONDS = 300
"""An ingest loop that has not reported for this long counts as stalled, whatever its last state was."""


def with_state(status: Values) -> Values:
    """Return the status with the API's `commit` and `state` fields added."""
    if "writer_gone_since" in status:
        return status | {"commit": status["events"], "state": "writer gone", "lag": None}  # nobody measures the lag
    is_stuck = time.time() - status.get("heard", float("inf")) > SILENT_SECONDS
    return status | {"commit": status["events"], "state": "stalled" if is_stuck else status.get("source", "idle")}


class RateSampler:
    """Reads the status every second, which also keeps a followed store loaded."""

    def __init__(self, status: Callable[[], Values]) -> None:
        self._status, self.samples = status, deque[Values](maxlen=KEPT_SAMPLES)

    def sample_until(self, stop: threading.Event) -> None:
        counts = deque[tuple[float, int]](maxlen=SMOOTHED_OVER)  # a batch may take longer than a second
        while not stop.wait(1.0 if counts else 0.1):
            with suppress(AttrwalkError):  # API requests report the error
                status = with_state(self._status())
                counts.append((time.monotonic(), status["events"]))
                (then, before), (now, events) = counts[0], counts[-1]
                rate = max(events - before, 0) / max(now - then, 1.0)
                self.samples.append({"time": time.time(), "rate": rate, "lag": status.get("lag", 0)})

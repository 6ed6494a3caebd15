"""Alerts for operators, derived from the status after each batch."""

from collections.abc import Callable
from time import monotonic
from typing import Any

HIGH_LAG = 100_000
HIGH_DRIFT = 0.3
ACCURACY_DROP = 0.05
SETTLED_EVENTS = 100_000
"""No drift or accuracy alerts before this many events, because a young graph always changes quickly."""
REPEAT_SECONDS = 600.0

type Alert = Callable[[str, dict[str, Any]], None]


def stay_silent(name: str, details: dict[str, Any]) -> None:
    pass


class Watch:
    """Raises each alert when its condition appears, and repeats it at most every `REPEAT_SECONDS` while it holds."""

    def __init__(self, alert: Alert, status: dict[str, Any]) -> None:
        self._alert, self._dead_letters = alert, status["dead_letters_ever"]
        self._given: dict[str, float] = {}

    def look_at(self, status: dict[str, Any]) -> None:
        accuracy, is_settled = status.get("accuracy"), status["events"] >= SETTLED_EVENTS
        if status["lag"] >= HIGH_LAG or status["source"] == "stalled":
            self._give("attrwalk.lag.high", lag=status["lag"], source=status["source"])
        if (new := status["dead_letters_ever"] - self._dead_letters) and self._give(
            "attrwalk.dead-letters.added", new=new
        ):
            self._dead_letters += new
        if is_settled and status["drift"] >= HIGH_DRIFT:
            self._give("attrwalk.roles.drifted", drift=status["drift"])
        if is_settled and accuracy and accuracy["ap"] < accuracy["best_recent_ap"] - ACCURACY_DROP:
            self._give("attrwalk.accuracy.fell", **accuracy)

    def _give(self, name: str, **details: Any) -> bool:
        if is_due := monotonic() >= self._given.get(name, -REPEAT_SECONDS) + REPEAT_SECONDS:
            self._given[name] = monotonic()
            self._alert(name, details)
        return is_due

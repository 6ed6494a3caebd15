"""Prometheus metrics for the store's status and the server's request latency."""

from collections.abc import Callable, Iterator
from datetime import datetime
from time import perf_counter

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attrwalk_stream.queries.json_values import Values

COUNTERS = {
    "events": ("events", "Events committed."),
    "dead_letters": ("dead_letters_ever", "Bad records."),
    "duplicates": ("duplicates", "Events dropped as duplicates."),
    "late_events": ("late", "Events that arrived far behind the watermark."),
    "refits": ("refits", "Fits of the roles."),
    "tokens": ("tokens", "Tokens that Skip-Gram has trained on."),
}
GAUGES = {
    "nodes": ("nodes", "Nodes."),
    "edges": ("edges", "Live edges."),
    "roles": ("roles", "Roles."),
    "lag_records": ("lag", "Records that wait in the source."),
    "watermark_seconds": ("watermark_seconds", "The time that recent events agree on; for dates, since 1970."),
    "behind_seconds": ("behind_seconds", "The furthest that a recent event arrived behind the watermark."),
    "held_events": ("held", "Events that wait for others to confirm their times."),
    "role_drift": ("drift", "Share of the events' sources that moved to other roles between the last two refits."),
    "store_bytes": ("store_bytes", "Size of the store's file."),
}
STATES = ("caught up", "lagging", "stalled", "idle", "writer gone")
BUCKETS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics(Collector):
    def __init__(self, status: Callable[[], Values]) -> None:
        self._status, self._registry = status, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        about, labels = "Time to answer a request.", ["route", "code"]
        self._requests = Histogram("attrwalk_request_seconds", about, labels, buckets=BUCKETS, registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for family, metrics in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            # A value of None, such as an unknown lag, gives no sample.
            yield from (family(f"attrwalk_{name}", about, status.get(key, 0)) for name, (key, about) in metrics.items())
        since = status.get("writer_gone_since")
        yield GaugeMetricFamily(
            "attrwalk_writer_gone_since_seconds",
            "When a writer that is gone was last alive, in seconds since 1970; otherwise 0.",
            datetime.fromisoformat(since).timestamp() if since else 0,
        )

        states = GaugeMetricFamily("attrwalk_source_state", "1 for the state that /healthz gives.", labels=["state"])
        for state in STATES:
            states.add_metric([state], state == status["state"])
        stages = CounterMetricFamily("attrwalk_stage_seconds", "Time in each stage of this run.", labels=["stage"])
        for stage, seconds in status.get("stage_seconds", {}).items():
            stages.add_metric([stage], seconds)
        accuracy = GaugeMetricFamily("attrwalk_accuracy", "Live accuracy.", labels=["model", "metric"])
        for model, prefix in (("full", ""), ("recency", "baseline_")) if status.get("accuracy") else ():
            for metric in ("ap", "mrr"):
                accuracy.add_metric([model, metric], status["accuracy"][prefix + metric])
        yield from (states, stages, accuracy)

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started, code = perf_counter(), 500

            async def noting(message: Message) -> None:
                nonlocal code
                code = message.get("status", code)
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:  # label by route, not by path, so that arbitrary paths cannot create new series
                self._requests.labels(getattr(scope.get("route"), "path", "other"), code).observe(
                    perf_counter() - started
                )

        return timed

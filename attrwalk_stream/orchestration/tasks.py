"""Runs a piece of the product's work as a Prefect task."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE


def run_as_task(name: str, work: Callable[[], Any]) -> Any:
    # The work and its result travel in closures: Prefect would traverse and hash whatever it can see into.
    return _task(name)(work)()


@cache
def _task(name: str) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run(work: Callable[[], Any]) -> Callable[[], Any]:
        result = work()
        return lambda: result

    return run

"""Runs a function as a Prefect task."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE


def run_as_task(name: str, work: Callable[[], Any]) -> Any:
    # Wrap the work and its result in closures, or Prefect would traverse and hash them.
    return _task(name)(work)()


@cache
def _task(name: str) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run(work: Callable[[], Any]) -> Callable[[], Any]:
        result = work()
        return lambda: result

    return run

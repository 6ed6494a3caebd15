"""Spreads independent pieces of work over a Ray cluster, where one is given. Ray schedules them, and retries them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.system.environment import environment_defaults

RAY_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working folder, stores included, and start workers in an empty environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
"""Environment variables that Ray reads on import."""

_ray: ContextVar[Any] = ContextVar("ray", default=None)


@contextmanager
def on_ray(address: str | None) -> Iterator[None]:
    """Within this context, run `spread` work on the Ray cluster at `address`, such as `auto` or `10.0.0.5:6379`."""
    if address is None:
        yield
        return
    with environment_defaults(RAY_DEFAULTS), _connected(address):
        yield


@contextmanager
def _connected(address: str) -> Iterator[None]:
    try:
        import ray
    except ImportError:
        raise InputError("spreading work needs Ray: pip install 'attrwalk-stream[ray]'") from None
    was_connected = ray.is_initialized()
    try:
        ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise SourceError(f"no Ray cluster answers at {address}: {str(error).splitlines()[0]}") from None
    except RuntimeError as error:  # such as another version of Ray or Python, in several lines
        raise SourceError(f"the Ray cluster at {address} cannot be used: {' '.join(str(error).split())}") from None
    token = _ray.set(ray)
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise SourceError(f"the Ray cluster at {address} failed: {str(error).strip().splitlines()[0]}") from None
    finally:
        _ray.reset(token)
        if not was_connected:
            ray.shutdown()


def cores() -> int:
    """Return the cluster's number of cores, or 0 without a cluster."""
    return max(int(ray.cluster_resources().get("CPU", 0)), 1) if (ray := _ray.get()) else 0


def spread[Result](work: Callable[..., Result], shared: tuple[Any, ...], items: Iterable[Any]) -> Iterator[Result]:
    """Yield `work(*shared, item)` for each item, in order. The work runs on the cluster if there is one."""
    return sharing(*shared, writes=True)(work, items)


def sharing(*shared: Any, writes: bool) -> Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]:
    """Return a function like `spread` for several rounds of work, which sends `shared` to each machine only once.

    On a cluster `shared` is read-only. Set `writes` if the work modifies it, even as scratch space, so that each task
    gets a copy.
    """
    if not (ray := _ray.get()):
        return lambda work, items: (work(*shared, item) for item in items)
    task, sent = ray.remote(_run), ray.put(shared)
    return lambda work, items: map(ray.get, [task.remote(work, sent, item, writes) for item in items])


def _run[Result](work: Callable[..., Result], shared: tuple[Any, ...], item: Any, writes: bool) -> Result:
    return work(*(deepcopy(shared) if writes else shared), item)

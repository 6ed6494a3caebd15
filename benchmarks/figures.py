"""A measured figure, and what is required of it."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np


@dataclass
class Figure:
    job: str
    values: object
    note: str = ""
    least: float | None = None
    most: float | None = None

    @property
    def spread(self):
        low, middle, high = (f"{float(f'{value:.3g}'):,g}" for value in np.quantile(self.values, [0, 0.5, 1]))
        return middle if np.size(self.values) == 1 else f"{middle} ({low} to {high})"

    @property
    def demand(self):
        return f"≥ {self.least}" if self.least else f"≤ {self.most}" if self.most else ""

    @property
    def is_missed(self):
        return not (self.least or -np.inf) <= np.median(self.values) <= (self.most or np.inf)


def timed(work, *arguments):
    started = perf_counter()
    result = work(*arguments)
    return perf_counter() - started, result


def repeated(work, *arguments, times=3):
    """Seconds, after one run that loads what it needs."""
    return np.array([timed(work, *arguments)[0] for _ in range(1 + times)][1:])

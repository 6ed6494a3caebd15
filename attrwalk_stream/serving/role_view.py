"""The roles, as the dashboard draws them."""

import numpy as np

from attrwalk_stream import tasks
from attrwalk_stream.arrays import NEVER
from attrwalk_stream.engine import Engine
from attrwalk_stream.serving.values import Values, records
from attrwalk_stream.tasks.census import Census

FLOWS_PER_ROLE = 5


def of(census: Census | None) -> Values:
    if census is None or census.turns is None:
        return {"results": [], "flows": []}
    table = tasks.roles(census)
    roles = table["role"].to_numpy()
    turns = census.turns[np.ix_(roles, roles)]
    commonest = [np.argsort(np.argsort(-turns, axis, kind="stable"), axis) < FLOWS_PER_ROLE for axis in (0, 1)]
    flows = [
        {"from_role": int(roles[a]), "to_role": int(roles[b]), "count": int(turns[a, b])}
        for a, b in np.argwhere((commonest[0] | commonest[1]) & (turns > 0))
    ]
    table = table.assign(vector=census.vectors[roles].tolist(), position=_flattened(census.vectors[roles]).tolist())
    return {"results": records(table), "flows": sorted(flows, key=lambda flow: -flow["count"])}


def _flattened(vectors: np.ndarray) -> np.ndarray:
    """The two main factors, each with a fixed sign so that the map does not flip between two looks."""
    centred = vectors - vectors.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return centred @ (directions * np.where(directions.sum(axis=0) < 0, -1, 1))


def members(census: Census, role: int, k: int) -> list[Values]:
    degrees, places = census.facts["degree"].to_numpy(), np.flatnonzero(census.roles == role)
    places = places[np.argsort(-degrees[places], kind="stable")[:k]]
    return records(census.names(places).assign(role=role, degree=degrees[places]))


def sizes_over_time(engine: Engine) -> Values:
    trails, clock = engine.pipeline.assignment.trails, engine.intake.clock
    are_timed = trails.times > NEVER
    times = [clock.text(ts) for ts in trails.times[are_timed].tolist()] if clock else []
    return {
        "times": times,
        "by_role": {str(r): sizes.tolist() for r, sizes in enumerate(trails.readings[are_timed].T) if sizes.any()},
    }

"""Role data for the dashboard: the role map, members, and sizes over time."""

import numpy as np

from attrwalk_stream.analysis import discovery
from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.queries.json_values import Values, records
from attrwalk_stream.runtime.view import View

FLOWS_PER_ROLE = 5


def role_map(profiles: NodeProfiles | None) -> Values:
    if profiles is None or profiles.transitions is None:
        return {"results": [], "flows": []}
    table = discovery.roles(profiles)
    roles = table["role"].to_numpy()
    transitions = profiles.transitions[np.ix_(roles, roles)]
    commonest = [np.argsort(np.argsort(-transitions, axis, kind="stable"), axis) < FLOWS_PER_ROLE for axis in (0, 1)]
    flows = [
        {"from_role": int(roles[a]), "to_role": int(roles[b]), "count": int(transitions[a, b])}
        for a, b in np.argwhere((commonest[0] | commonest[1]) & (transitions > 0))
    ]
    table = table.assign(vector=profiles.vectors[roles].tolist(), position=_flattened(profiles.vectors[roles]).tolist())
    return {"results": records(table), "flows": sorted(flows, key=lambda flow: -flow["count"])}


def _flattened(vectors: np.ndarray) -> np.ndarray:
    """Project onto the first two principal components, with fixed signs so that the map does not flip on refresh."""
    centred = vectors - vectors.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return centred @ (directions * np.where(directions.sum(axis=0) < 0, -1, 1))


def members(profiles: NodeProfiles, role: int, k: int) -> list[Values]:
    degrees, places = profiles.facts["degree"].to_numpy(), np.flatnonzero(profiles.roles == role)
    places = places[np.argsort(-degrees[places], kind="stable")[:k]]
    return records(profiles.names(places).assign(role=role, degree=degrees[places]))


def sizes_over_time(view: View) -> Values:
    history, clock = view.pipeline.assignment.history, view.clock
    are_timed = history.times > NEVER
    times = [clock.text(ts) for ts in history.times[are_timed].tolist()] if clock else []
    return {
        "times": times,
        "by_role": {str(r): sizes.tolist() for r, sizes in enumerate(history.readings[are_timed].T) if sizes.any()},
    }

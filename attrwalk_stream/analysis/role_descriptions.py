"""Describes each role in words, from its members' attributes."""

import numpy as np
import pandas as pd

from attrwalk_stream.analysis.node_profiles import NodeProfiles
from attrwalk_stream.static.own_columns import as_text, is_numeric

SIZES = {0.99: "Hubs", 0.85: "Well-connected nodes", 0.35: "Ordinary nodes", 0.0: "Small nodes"}
"""Keyed by the least share of all nodes that must have a lower degree."""
MOST_OWN, OWN_LOOKED_AT = 2, 64


def descriptions(profiles: NodeProfiles) -> dict[int, str]:
    facts, degree = profiles.facts, profiles.facts["degree"]
    traits = pd.DataFrame({"degree": degree, "neighbours": facts["neighbour_mean_degree"]})
    wedges = (degree * (degree - 1) / 2).where(degree > 1)
    traits["closed"], traits["squares"] = facts["orbit_3"] / wedges, facts["orbit_8"] / wedges
    if profiles.directed:
        traits["outward"] = facts["out_degree"] / (facts["out_degree"] + facts["in_degree"])
    if "sent_1000" in facts:
        traits["recent"] = facts["sent_1000"] + facts["received_1000"]
        traits["idle"] = facts[["since_sent", "since_received"]].min(axis=1)
    degrees, own = np.sort(degree), _own_phrases(profiles)
    return {
        role: ", ".join([_size(row["degree"], degrees), *_shape(row), *_activity(row), *own.get(role, [])])
        for role, row in traits.groupby(profiles.roles).median().to_dict("index").items()
    }


def _size(degree: float, degrees: np.ndarray) -> str:
    if degree < 2:
        return "Leaves with one partner" if degree >= 1 else "Nodes without partners"
    below = np.searchsorted(degrees, degree) / len(degrees)
    return f"{next(name for share, name in SIZES.items() if below >= share)} with about {degree:,.0f} partners"


def _shape(row: dict[str, float]) -> list[str]:
    degree, phrases = row["degree"], []
    closed, squares = (row[name] if degree >= 2 else np.nan for name in ("closed", "squares"))
    if closed >= 0.1:
        phrases.append(f"{'in a tight group' if closed >= 0.6 else 'clustered'} ({closed:.0%} of partner pairs linked)")
    elif squares >= 0.5:
        phrases.append("sharing partners with others")
    elif closed < 0.01:
        phrases.append("a star's centre" if degree > 2 else "a link in a chain")
    if degree >= 1 and row["neighbours"] >= 3 * degree:
        phrases.append(f"beside larger nodes (degree {row['neighbours']:,.0f})")
    elif degree >= 1 and row["neighbours"] <= degree / 3:
        phrases.append("beside smaller nodes")
    return phrases


def _activity(row: dict[str, float]) -> list[str]:
    outward = row.get("outward", 0.5)
    phrases = ["mostly sending"] if outward >= 0.75 else ["mostly receiving"] if outward <= 0.25 else []
    if row.get("recent", 0) >= 1:
        phrases.append(f"active now ({row['recent']:,.0f} recent event{'s' * (round(row['recent']) != 1)})")
    elif row.get("idle", 0) > 0:
        roughly = float(format(row["idle"], ".1g"))
        phrases.append(f"idle for {roughly:,.0f} events")
    return phrases


def _own_phrases(profiles: NodeProfiles) -> dict[int, list[str]]:
    """For each role, the user's attributes in which it differs most from all nodes."""
    found: dict[int, list[tuple[float, str]]] = {}
    for name, column in list(profiles.own.items())[:OWN_LOOKED_AT]:
        if is_numeric(column) and column.nunique() > 2:
            numbers = pd.to_numeric(column)
            ranks, medians = (values.groupby(profiles.roles).median() for values in (numbers.rank(pct=True), numbers))
            for role, rank in ranks[(ranks - 0.5).abs() >= 0.25].items():
                phrase = f"{'high' if rank > 0.5 else 'low'} {name} (about {medians[role]:,.4g})"
                found.setdefault(role, []).append((2 * abs(rank - 0.5) - 0.25, phrase))
        else:
            levels = as_text(column)
            counts = levels.groupby(profiles.roles).value_counts()
            shares = counts / np.bincount(profiles.roles)[counts.index.get_level_values(0).to_numpy(int)]
            usual = levels.value_counts() / len(levels)
            for (role, level), share in shares[shares >= 0.6].items():
                if share - usual[level] >= 0.15:
                    found.setdefault(role, []).append((share - usual[level], f"{name} {level} ({share:.0%})"))
    return {role: [phrase for _, phrase in sorted(some, reverse=True)[:MOST_OWN]] for role, some in found.items()}

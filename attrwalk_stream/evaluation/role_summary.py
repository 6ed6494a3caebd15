"""What the roles of an evaluated model look like, for the report."""

import numpy as np

from attrwalk_stream.evaluation.measures import Row
from attrwalk_stream.runtime import tables
from attrwalk_stream.runtime.event_stream import Stream
from attrwalk_stream.runtime.pipeline import Pipeline

EXAMPLES = 3


def role_summary(pipeline: Pipeline, stream: Stream) -> list[Row]:
    """The roles that have members at the end of the stream, the likeliest destinations first."""
    members = tables.node_attributes(pipeline, stream.nodes, stream.own).to_pandas()
    members["role"] = tables.node_roles(pipeline, stream.nodes)["role"].to_numpy()
    affinity, by_role = pipeline.model.roles.affinity(), members.groupby("role")
    medians = by_role[["degree", "orbit_3", "sent_1000", "received_1000"]].median()
    roles, sending = medians.index.to_numpy(), by_role["sent_1000"].sum().to_numpy()
    lifts = np.exp(affinity[np.ix_(roles, roles)])
    usual = np.average(lifts, axis=0, weights=sending + 1e-9)
    rows = [
        {
            "role": int(role),
            "nodes": len(group),
            "degree": float(medians.at[role, "degree"]),
            "triangles": float(medians.at[role, "orbit_3"]),
            "sent_lately": float(medians.at[role, "sent_1000"]),
            "received_lately": float(medians.at[role, "received_1000"]),
            "lift": float(usual[at]),
            "links_to": int(roles[(lifts[at] * np.log(lifts[at] / usual)).argmax()]),
            "examples": group["node"][:EXAMPLES].tolist(),
        }
        for at, (role, group) in enumerate(by_role)
    ]
    return sorted(rows, key=lambda row: -row["lift"])

"""Pair features from the role vectors. They are invariant to rotation, because the vectors' orientation drifts."""

import numpy as np

from attrwalk_stream.embedding.skipgram import RoleVectors

ROLE_FEATURES = ["role_affinity", "role_affinity_back", "role_adjacency", "role_similarity"]


def role_feature_table(roles: RoleVectors) -> np.ndarray:
    """Return the features of every pair of roles, shaped [source's role, destination's role, ROLE_FEATURES]."""
    affinity, adjacency = roles.affinity(), roles.adjacency()
    directions = roles.vectors / np.linalg.norm(roles.vectors, axis=1, keepdims=True)
    columns = affinity, affinity.T, (adjacency + adjacency.T) / 2, np.einsum("ad,bd->ab", directions, directions)
    return np.stack(columns, axis=2).astype(np.float32)

"""What the role vectors say of a pair."""

import numpy as np

from attrwalk_stream.embedding.skipgram import RoleVectors

ROLE_FEATURES = ["role_affinity", "role_similarity", "src_role_share", "dst_role_share"]


def role_feature_table(roles: RoleVectors) -> np.ndarray:
    """[source's role, destination's role, ROLE_FEATURES]."""
    affinity = roles.affinity()
    directions = roles.vectors / np.linalg.norm(roles.vectors, axis=1, keepdims=True)
    share = roles.counts / max(roles.counts.sum(), 1.0)
    columns = (affinity + affinity.T) / 2, np.einsum("ad,bd->ab", directions, directions), share[:, None], share
    return np.stack(np.broadcast_arrays(*columns), axis=2).astype(np.float32)

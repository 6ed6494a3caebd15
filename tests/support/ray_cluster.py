"""A real Ray cluster on this machine: a head that takes no work, and nodes of one core."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from attrwalk_stream.system.cluster import RAY_DEFAULTS


@contextmanager
def ray_cluster(workers):
    with patch.dict(os.environ, RAY_DEFAULTS, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"):  # on loopback
        from ray.cluster_utils import Cluster

        room = {"object_store_memory": 2**30}
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False} | room)
        try:
            for _ in range(workers):
                cluster.add_node(num_cpus=1, **room)
            yield cluster
        finally:
            cluster.shutdown()

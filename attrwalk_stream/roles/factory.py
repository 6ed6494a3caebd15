"""Builds an unfitted φ from a name or a user's estimator."""

from typing import Any

from attrwalk_stream.roles.custom_phi import CustomPhi
from attrwalk_stream.roles.factor import FactorPhi
from attrwalk_stream.roles.labels import LabelPhi
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.roles.rank_bins import BinsPhi


def unfitted_phi(kind: Any, columns: int, roles: int, delta: float) -> Phi:
    if not isinstance(kind, str):
        return CustomPhi(columns, kind)
    return FactorPhi(columns) if kind == "factor" else BinsPhi(columns, delta) if kind == "bins" else LabelPhi(roles)

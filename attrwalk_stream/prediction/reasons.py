"""Why a pair scored as it did, in words: the groups of features that raised its score most."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from attrwalk_stream.prediction.features import PairFeatures
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.prediction.scorer import FEATURES

MOST_REASONS = 3
WORTH_A_MENTION = 0.1
"""A reason is given only if its weight exceeds this fraction of the strongest reason's."""
ALIKE = 0.5
"""The cosine from which two vectors are called alike."""
NO_REASON = "nothing stands out; others are less likely still"


class Facts(NamedTuple):
    src: str
    dst: str
    features: dict[str, float]
    roles: tuple[int, int]
    undirected: bool


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def _ago(elapsed: float) -> str:
    return "just now" if elapsed <= 1 else f"{_count(elapsed, 'event')} ago"


def _sent(facts: Facts, way: str, sender: str, receiver: str) -> str | None:
    count, elapsed = facts.features[f"{way}_count"], facts.features[f"{way}_events_since"]
    verb = "has met" if facts.undirected else "has sent to"
    return f"{sender} {verb} {receiver} ({_count(count, 'time')}, last {_ago(elapsed)})" if count else None


def _forward(facts: Facts) -> str | None:
    return _sent(facts, "forward", facts.src, facts.dst) or _backward(facts)


def _backward(facts: Facts) -> str | None:
    return (
        _forward(facts)
        if facts.undirected and facts.features["forward_count"]
        else _sent(facts, "backward", facts.dst, facts.src)
    )


def _two_steps(facts: Facts) -> str | None:
    count = facts.features["paths_two_count"]
    return f"they share {_count(count, 'recent partner')}" if count else None


def _three_steps(facts: Facts) -> str | None:
    count = facts.features["paths_three_count"]
    return f"they are joined by {_count(count, 'recent three-step path')}" if count else None


def _destination(facts: Facts) -> str | None:
    idle, degree = facts.features["dst_idle"], facts.features["dst_degree"]
    return None if math.isnan(idle) else f"{facts.dst} has {_count(degree, 'partner')} and was active {_ago(idle)}"


def _roles(facts: Facts) -> str | None:
    lift = math.exp(facts.features["role_affinity"])
    src, dst = facts.roles
    return f"role {src} links to a node of role {dst} at {lift:.1f} times the average rate" if lift > 1.1 else None


def _sequence(facts: Facts) -> str | None:
    is_new = not (facts.features["forward_count"] or facts.features["backward_count"])
    count = facts.features["sequence_support"] * is_new  # or the source's own steps would be among them
    return (
        f"others went to {facts.dst} just before or after {count:.0f} of {facts.src}'s latest partners"
        if count
        else None
    )


def _attributes(facts: Facts) -> str | None:
    if facts.features["likeness_attributes"] >= ALIKE:
        return f"{facts.dst} has attributes like those of {facts.src}'s latest partners"
    return "their attributes are alike" if facts.features["likeness_own_attributes"] >= ALIKE else None


def _offsets(facts: Facts) -> str | None:
    is_near = facts.features["offset_taste"] >= ALIKE
    return f"{facts.dst}'s vector is near those of {facts.src}'s latest partners" if is_near else None


# The source's own features are the same for all its candidates, so they cannot explain the ranking.
GROUPS: dict[tuple[str, ...], Callable[[Facts], str | None]] = {
    ("forward_", "share_of_sender_"): _forward,
    ("backward_",): _backward,
    ("paths_two_",): _two_steps,
    ("paths_three_",): _three_steps,
    ("dst_",): _destination,
    ("role_",): _roles,
    ("sequence_",): _sequence,
    ("likeness_attributes", "likeness_own_attributes"): _attributes,
    ("offset_",): _offsets,
}
_MEMBERS = np.array([[name.startswith(prefixes) for prefixes in GROUPS] for name in FEATURES], float)


def reasons(
    model: Model, pairs: PairFeatures, sources: list[str], destinations: list[str], undirected: bool
) -> list[list[str]]:
    if not sources:
        return []
    features, roles = model.features(pairs), np.column_stack(model.roles_of(pairs)).tolist()
    found = []
    for row, weights in enumerate(model.scorer.contributions(features) @ _MEMBERS):
        facts = Facts(
            sources[row],
            destinations[row],
            dict(zip(FEATURES, features[row].tolist(), strict=True)),
            tuple(roles[row]),
            undirected,
        )
        by_weight = sorted(zip(weights, GROUPS.values(), strict=True), key=lambda pair: -pair[0])
        said = [phrase(facts) for weight, phrase in by_weight if weight > max(WORTH_A_MENTION * weights.max(), 0)]
        found.append(list(dict.fromkeys(filter(None, said)))[:MOST_REASONS] or [NO_REASON])
    return found

"""A seeded synthetic stream with planted roles, for the demo and for tests."""

import numpy as np
import pandas as pd

POPULATION = {"customer": 900, "shop": 40, "supplier": 12, "clerk": 180}
TEAM_SIZE = 6
START = 1_704_067_200  # 2024-01-01


def planted_role(node: str) -> str:
    """Return a node's true role, which its id encodes for checking results. The model never reads ids."""
    return node.rpartition("-")[0]


def marketplace(events: int = 30_000, seed: int = 0) -> pd.DataFrame:
    """Generate events: customers revisit a few shops, shops order from suppliers, and clerks write within teams."""
    rng = np.random.default_rng(seed)

    def any_of(role: str, *shape: int) -> np.ndarray:
        return rng.integers(POPULATION[role], size=shape or events)

    def favourite_of(who: np.ndarray, role: str, partner_role: str, count: int) -> np.ndarray:
        favourites = any_of(partner_role, POPULATION[role], count)
        return favourites[who, rng.binomial(count - 1, 0.3, events)]

    customer, shop, clerk = any_of("customer"), any_of("shop"), any_of("clerk")
    teammate = clerk - clerk % TEAM_SIZE + (clerk + rng.integers(1, TEAM_SIZE, events)) % TEAM_SIZE
    links = [
        ("customer", customer, "shop", favourite_of(customer, "customer", "shop", 3)),
        ("shop", shop, "supplier", favourite_of(shop, "shop", "supplier", 4)),
        ("clerk", clerk, "clerk", teammate),
    ]
    chosen = rng.choice(len(links), events, p=[0.6, 0.15, 0.25])
    return pd.DataFrame(
        {
            "src": np.choose(chosen, [f"{role}-" + nodes.astype(str) for role, nodes, _, _ in links]),
            "dst": np.choose(chosen, [f"{role}-" + nodes.astype(str) for _, _, role, nodes in links]),
            "ts": START + np.cumsum(rng.integers(1, 120, events)),
        }
    )

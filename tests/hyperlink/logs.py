"""Small logs with a structure to learn."""

import numpy as np

from lfh_ext import Incidence

TEAM = 12


def teams(count=500, num_teams=8, seed=0):
    """Groups of two to four, each from one team."""
    rng = np.random.default_rng(seed)
    return [
        sorted((TEAM * rng.integers(num_teams) + rng.choice(TEAM, size, replace=False)).tolist())
        for size in rng.integers(2, 5, count)
    ]


def incidence(groups, num_nodes=None):
    return Incidence.from_groups(groups, num_nodes)


def sets(inc):
    return [frozenset(group) for group in inc.to_groups()]


def dense(groups, num_nodes):
    """S: [nodes, groups]."""
    return incidence(groups, num_nodes).to_scipy().toarray().astype(float)

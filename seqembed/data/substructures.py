"""The exact search for a graph's frequent nodes and frequent cycles.

It reads the graph's *core*: a square of its `CORE` busiest nodes, with their shares of all visits on the diagonal and
the edges' shares of all transitions elsewhere.
"""

import numpy as np
from scipy import sparse

from .arrays import Array

CORE = 16
NODE_SHARE, EDGE_SHARE = 0.1, 0.025
LONGEST_CYCLE = 5
DIAGONAL = np.eye(CORE, dtype=bool)


def busiest(visits: sparse.csr_array) -> Array:
    """(graphs, CORE): nodes by falling visits, and -1 once a graph has no more."""
    rows = np.repeat(np.arange(visits.shape[0]), np.diff(visits.indptr))
    order = np.lexsort((-visits.data, rows))
    ranks = np.arange(len(rows)) - visits.indptr[rows]
    nodes = np.full((visits.shape[0], CORE), -1)
    nodes[rows[ranks < CORE], ranks[ranks < CORE]] = visits.indices[order][ranks < CORE]
    return nodes


def core_columns(nodes: Array, size: int) -> Array:
    """(graphs, CORE, CORE): each cell's column among a graph's ``size`` nodes and then its edges; or -1."""
    sources, targets = nodes[:, :, None], nodes[:, None, :]
    columns = np.where(DIAGONAL, sources, size + sources * size + targets)
    return np.where((sources < 0) | (targets < 0), -1, columns)


def search(cores: Array) -> Array:
    """True at each frequent node, and at each edge on a cycle of at most `LONGEST_CYCLE` frequent edges."""
    frequent = cores >= np.where(DIAGONAL, NODE_SHARE, EDGE_SHARE) - 1e-6
    reach = np.linalg.matrix_power((frequent | DIAGONAL).astype(np.float32), LONGEST_CYCLE - 1)
    return np.asarray(frequent & (reach.swapaxes(1, 2) > 0))

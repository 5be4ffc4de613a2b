"""How differently learners predict, and a diverse few of them."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from openmeta.errors import InputError


def output_difference(predicted: np.ndarray) -> np.ndarray:
    """The classifier output difference (COD) of each pair: the share of rows on which `predicted[learner]` differ."""
    if predicted.ndim != 2 or not predicted.size:
        raise InputError("the output difference needs a line of one prediction or more per learner")
    return squareform(pdist(predicted, "hamming"))


def cluster_tree(differences: np.ndarray, linkage: str = "average") -> np.ndarray:
    """SciPy's linkage matrix of the agglomerative clustering of two learners or more."""
    if len(differences) < 2:
        raise InputError("clustering needs at least two learners")
    return hierarchy.linkage(squareform(differences, checks=False), linkage)


def clusters_at(tree: np.ndarray, cut: float) -> np.ndarray:
    """Each learner's cluster, numbered from 1. Those joined at a height of `cut` or less share one."""
    return hierarchy.fcluster(tree, cut, "distance")


def representatives(differences: np.ndarray, clusters: np.ndarray, accuracy: np.ndarray) -> list[int]:
    """Per cluster, the learner nearest to the others in it; of equals, such as a pair, the most accurate."""
    chosen = []
    for cluster in np.unique(clusters):
        inside = np.flatnonzero(clusters == cluster)
        spread = differences[np.ix_(inside, inside)].sum(axis=1).round(12)
        chosen.append(int(inside[np.lexsort((-accuracy[inside], spread))[0]]))
    return chosen

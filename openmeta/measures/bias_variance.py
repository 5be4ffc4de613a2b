"""The error rate split into bias and variance, from rows that were predicted after several training sets."""

import numpy as np


def decompose(rows: np.ndarray, predicted: np.ndarray, y: np.ndarray, n_classes: int) -> dict[str, float]:
    """Kohavi and Wolpert's pair and Webb's, from a class predicted for each of `rows`; nothing if no row recurs.

    Every prediction counts once, so that each pair adds up to the pooled error rate. Noise is part of the bias.
    """
    tested, positions = np.unique(rows, return_inverse=True)
    if len(tested) == len(rows):
        return {}
    votes = np.bincount(positions * n_classes + predicted, minlength=len(tested) * n_classes).reshape(-1, n_classes)
    times = votes.sum(axis=1)
    right = votes[np.arange(len(tested)), y[tested]]
    wrong = times - right

    # Half the chance that two different predictions of a row disagree, which is the estimate corrected for few samples.
    kw_variance = (times**2 - (votes**2).sum(axis=1)) / (2 * np.maximum(times - 1, 1))

    # Where several classes are commonest, each stands for an equal part, so their declared order does not matter.
    most = votes.max(axis=1)
    webb_bias = most * (1 - (right == most) / (votes == most[:, None]).sum(axis=1))

    parts = {
        "kw_bias": wrong - kw_variance,
        "kw_variance": kw_variance,
        "webb_bias": webb_bias,
        "webb_variance": wrong - webb_bias,
    }
    return {name: float(part.sum() / len(rows)) for name, part in parts.items()}

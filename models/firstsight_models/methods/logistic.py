"""Logistic and softmax regression from photos' features to what their classes have."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen

Link = Callable[[Floats], tuple[Floats, Floats]]
"""From logits (photos, outputs) to their probabilities, and the logarithms of what normalises them."""

MOST_STEPS = 60
# A fit stops once a step takes less than this share off the loss.
TOLERANCE = 1e-4


def each_alone(logits: Floats) -> tuple[Floats, Floats]:
    normalisers = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return np.exp(logits - normalisers), normalisers


def one_of_all(logits: Floats) -> tuple[Floats, Floats]:
    normalisers = logsumexp(logits, axis=1, keepdims=True)
    return np.exp(logits - normalisers), normalisers


def fit_logistic(data: Seen, targets: Floats, link: Link, ridge: float) -> tuple[Floats, Floats]:
    """The weights (width, outputs) and biases that minimise the summed cross-entropy + ridge / 2 * |weights|^2.

    `targets` is (classes, outputs), and each photo has its class's.
    """
    spreads, axes = data.spectrum
    targets = targets.astype(np.float32)
    # L-BFGS needs far fewer steps in coordinates where the loss curves about equally in every direction.
    curvature = max(float(targets.var(axis=0).mean()), 1e-3) / 2
    stretch = (axes / np.sqrt(curvature * spreads + ridge)).astype(np.float32)
    bias_stretch = (curvature * len(data.rows)) ** -0.5

    def unpack(point: Floats) -> tuple[Floats, Floats]:
        table = point.reshape(-1, targets.shape[1]).astype(np.float32)
        return stretch @ table[1:], bias_stretch * table[0]

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        weights, biases = unpack(point)
        loss, by_weights, by_biases = ridge / 2 * float(np.sum(weights**2)), ridge * weights, np.zeros_like(biases)
        for features, labels in data.chunks():
            centred, wanted = features - data.centre, targets[labels]
            logits = centred @ weights + biases
            probabilities, normalisers = link(logits)
            loss += normalisers.sum(dtype=np.float64) - np.sum(logits * wanted, dtype=np.float64)
            by_weights += centred.T @ (probabilities - wanted)
            by_biases += (probabilities - wanted).sum(axis=0)
        return loss, np.append(bias_stretch * by_biases, stretch.T @ by_weights).astype(np.float64)

    start = np.zeros((len(axes) + 1) * targets.shape[1])
    options = {"maxiter": MOST_STEPS, "ftol": TOLERANCE, "maxcor": 5}
    weights, biases = unpack(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x)
    return weights, biases - data.centre @ weights

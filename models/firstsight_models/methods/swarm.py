"""Particle swarm optimisation (Kennedy and Eberhart, 1995), with inertia."""

from collections.abc import Callable

import numpy as np

from firstsight.runtime import Floats

INERTIA = 0.5
# Towards a particle's own best place, and towards the swarm's. With more than 2, particles fly apart.
ATTRACTION = 1.5
# As a share of the searched range.
TOP_SPEED = 0.5


def maximise(
    fitness: Callable[[Floats], float], start: Floats, highest: float, particles: int, moves: int, seed: int
) -> tuple[Floats, list[float]]:
    """The best place found between 0 and `highest`, and the best fitness at first and after each move.

    One particle begins at `start`, so the result is never worse than that.
    """
    random = np.random.default_rng(seed)
    places = np.vstack([start, random.uniform(0, highest, (particles - 1, len(start)))])
    speeds = np.zeros_like(places)
    best_places, best = places.copy(), np.array([fitness(place) for place in places])
    history = [float(best.max())]
    for _ in range(moves):
        own, shared = ATTRACTION * random.random((2, *places.shape))
        speeds = INERTIA * speeds + own * (best_places - places) + shared * (best_places[best.argmax()] - places)
        speeds = np.clip(speeds, -TOP_SPEED * highest, TOP_SPEED * highest)
        places = np.clip(places + speeds, 0, highest)
        found = np.array([fitness(place) for place in places])
        better = found > best
        best_places[better], best[better] = places[better], found[better]
        history.append(float(best.max()))
    return best_places[best.argmax()], history

"""Evolves a network that balances Gymnasium's CartPole. It needs `pip install gymnasium`."""

import argparse

import gymnasium
import numpy as np
from numpy.typing import NDArray

import evolute

LAYERS = (4, 8, 2)
# The episodes that judge each member. Every generation draws new ones.
EPISODES = 16
LONGEST = 500


def returns(policy: evolute.Policy, shape: tuple[int, ...], seed: int) -> NDArray[np.float64]:
    """The return of one episode on each of an array of carts, which all move at once."""
    count = int(np.prod(shape))
    carts = gymnasium.make_vec("CartPole-v1", count, vectorization_mode="vector_entry_point")
    observations, _ = carts.reset(seed=seed)
    totals, running = np.zeros(count), np.ones(count, dtype=bool)
    while running.any():
        actions = policy(observations.reshape(*shape, -1)).argmax(axis=-1)
        observations, rewards, fell, finished, _ = carts.step(actions.ravel())
        totals += rewards * running
        running &= ~(fell | finished)
    return totals.reshape(shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    for seed in parser.parse_args().seeds:
        rng = np.random.default_rng(seed)

        def reward(
            population: evolute.Policy, rng: np.random.Generator = rng
        ) -> NDArray[np.float64]:
            totals = returns(population, (len(population), EPISODES), int(rng.integers(2**31)))
            # One that never fell may have been lucky, so it has to keep that up for far longer.
            perfect = totals.min(axis=1) == LONGEST
            scores: NDArray[np.float64] = totals.mean(axis=1)
            if perfect.any():
                shape = (int(perfect.sum()), 8 * EPISODES)
                again = returns(population[perfect], shape, int(rng.integers(2**31)))
                scores[perfect] += again.mean(axis=1)
            return scores

        result = evolute.evolve(
            reward, LAYERS, target=2 * LONGEST, population=32, generations=200, seed=seed
        )
        mean = returns(result.policy, (100,), 2**31 + seed).mean()
        print(f"seed {seed}: {mean:.1f} over 100 new episodes, after {result.nit} generations")


if __name__ == "__main__":
    main()

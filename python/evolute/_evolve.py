"""Neuroevolution: the optimisers train a network's weights against any reward."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from evolute import _data
from evolute._minimize import OptimizeResult, minimize
from evolute._minimize_problem import Array
from evolute._native import learn as native

_PICKLE_VERSION = 1


class Policy:
    """One network, or a population of networks of one shape that runs as a batch, in float64.

    >>> Policy((2, 1), [3.0, 4.0, 0.5])([1.0, 1.0])
    array([7.5])
    >>> Policy((2, 1), [[3.0, 4.0, 0.5], [1.0, 0.0, 0.0]])([[1.0, 1.0], [2.0, 2.0]])
    array([[7.5],
           [2. ]])

    Parameters
    ----------
    layers : the numbers of inputs, of units in each hidden layer, and of outputs.
    weights : each layer's matrix, with a row for each input, and then its biases. A population
        has a row of these for each member. They are 0 by default.
    activation : tanh, relu or mish. The outputs have none.
    n_jobs : the threads for a large batch. None is all cores.
    """

    __module__ = "evolute"

    def __init__(
        self,
        layers: Sequence[int],
        weights: ArrayLike | None = None,
        *,
        activation: str = "tanh",
        n_jobs: int | None = None,
    ) -> None:
        widths: Any = layers
        if not all(isinstance(width, Integral) and 0 < int(width) < 2**63 for width in widths):
            raise ValueError(f"layers must be whole numbers above 0, not {layers!r}")
        self._layers = tuple(int(width) for width in layers)
        self._activation, self._n_jobs = activation, n_jobs
        self._native = native.Policy(self._layers, activation)
        given = np.zeros(self.size) if weights is None else _data.floats(weights, "weights")
        self._weights = np.array(given, order="C")
        self._weights.flags.writeable = False
        if self._weights.ndim not in (1, 2) or self._weights.shape[-1] != self.size:
            raise ValueError(
                f"a network of the layers {self._layers} has {self.size} weights, and those given "
                f"have the shape {self._weights.shape}"
            )

    @property
    def layers(self) -> tuple[int, ...]:
        """The numbers of inputs, of units in each hidden layer, and of outputs."""
        return self._layers

    @property
    def weights(self) -> Array:
        """A vector, or a row for each member of a population."""
        return self._weights

    @property
    def size(self) -> int:
        """The number of weights in one network."""
        return self._native.size

    def __call__(self, inputs: ArrayLike) -> Array:
        """From an array of (..., inputs), one of (..., outputs).

        For a population the first axis is that of its members, and each reads its own part.
        """
        values, members = _data.floats(inputs, "inputs"), self._weights.shape[:-1]
        inner = values.shape[len(members) :]
        if values.shape[: len(members)] != members or inner[-1:] != self._layers[:1]:
            wanted = ", ".join(map(str, (*members, "...", self._layers[0])))
            raise ValueError(f"the inputs must have the shape ({wanted}), not {values.shape}")
        outputs = self._native.outputs(self._weights.ravel(), values.ravel(), self._n_jobs)
        return outputs.reshape(*values.shape[:-1], self._layers[-1])

    def __len__(self) -> int:
        """The members of a population."""
        return len(self._population())

    def __getitem__(self, members: Any) -> Self:
        """One member of a population, or some."""
        return self._with(self._population()[members])

    def __iter__(self) -> Iterator[Self]:
        return map(self._with, self._population())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        count = f"{len(self)} x " if self._weights.ndim == 2 else ""
        return f"<Policy {self._layers}, {self._activation}, {count}{self.size} weights>"

    def _population(self) -> Array:
        if self._weights.ndim == 1:
            raise TypeError("this policy is one network, and not a population")
        return self._weights

    def _with(self, weights: ArrayLike) -> Self:
        return type(self)(self._layers, weights, activation=self._activation, n_jobs=self._n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        kept = ("layers", "weights", "activation", "n_jobs")
        return {"version": _PICKLE_VERSION, **{name: vars(self)[f"_{name}"] for name in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError(f"the pickle has version {state['version']}: upgrade Evolute")
        Policy.__init__(self, **{name: state[name] for name in state if name != "version"})


def evolve(
    reward: Callable[[Policy], ArrayLike],
    policy: Policy | Sequence[int],
    algorithm: str = "cma-es",
    *,
    step: float = 1.0,
    bound: float = 10.0,
    callback: Callable[[OptimizeResult], object] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Finds the weights of a network that earn the largest reward.

    >>> X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    >>> def reward(population):
    ...     outputs = population(np.broadcast_to(X, (len(population), 4, 2)))
    ...     return -((outputs[..., 0] - y) ** 2).sum(axis=1)
    >>> abs(evolve(reward, (2, 3, 1), target=-1e-3, seed=0).policy(X)[:, 0].round())
    array([0., 1., 1., 0.])

    The result is that of `minimize`, with the best network as `policy` and its reward as `fun`.

    Parameters
    ----------
    reward : takes a population, and returns a number for each member: NaN for one that failed.
    policy : one network to start from, or the layers of one with tanh and weights of 0.
    algorithm : any of `minimize`.
    step : about how far from the start to look at first. For a matrix it is divided by the root
        of its number of inputs.
    bound : the furthest that any weight moves from its start.
    callback, options : as for `minimize`: `generations`, `max_time`, `target`, `population`,
        `noisy`, `seed` and so on.
    """
    if not isinstance(policy, Policy):
        policy = Policy(policy, n_jobs=options.get("n_jobs"))
    start = policy.weights
    if start.ndim != 1:
        raise ValueError("evolve starts from one network, and not from a population")
    if not (0 < step < np.inf and 0 < bound < np.inf):
        raise ValueError(f"step and bound must be finite and above 0, not {step} and {bound}")
    steps = [
        np.repeat([step / np.sqrt(inputs), step], [inputs * outputs, outputs])
        for inputs, outputs in pairwise(policy.layers)
    ]

    def dressed(result: OptimizeResult) -> OptimizeResult:
        result["policy"] = policy._with(result.x)
        return result

    return dressed(
        minimize(
            lambda weights: reward(policy._with(weights)),
            list(zip(start - bound, start + bound, strict=True)),
            algorithm,
            vectorized=True,
            maximize=True,
            x0=start,
            step=np.concatenate(steps),
            callback=None if callback is None else lambda result: callback(dressed(result)),
            **options,
        )
    )

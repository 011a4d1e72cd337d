"""Laws of motion: the differential equations of time series, and what stays constant."""

from evolute._dynamics.conserved import Invariant, invariant
from evolute._dynamics.system import Dynamics

__all__ = ["Dynamics", "Invariant", "invariant"]

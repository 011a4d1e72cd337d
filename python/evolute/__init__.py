"""Evolute finds formulas in data, and optima of formulas, on CPUs and GPUs.

>>> model = evolute.SymbolicRegressor().fit(X, y)  # doctest: +SKIP
>>> model.formula_  # doctest: +SKIP
'2*pi*sqrt(length/gravity)'
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from evolute import _native, _nvrtc

if TYPE_CHECKING:
    from evolute._calibration import Calibration as Calibration
    from evolute._calibration import calibrate as calibrate
    from evolute._choices import Choice as Choice
    from evolute._constants import Constant as Constant
    from evolute._conv import ConvClassifier as ConvClassifier
    from evolute._conv import ConvRegressor as ConvRegressor
    from evolute._dynamics import Dynamics as Dynamics
    from evolute._dynamics import Invariant as Invariant
    from evolute._dynamics import invariant as invariant
    from evolute._evolve import Policy as Policy
    from evolute._evolve import evolve as evolve
    from evolute._formulas import SymbolicClassifier as SymbolicClassifier
    from evolute._formulas import SymbolicRegressor as SymbolicRegressor
    from evolute._front import FrontMember as FrontMember
    from evolute._kernel import DeviceArray as DeviceArray
    from evolute._kernel import Kernel as Kernel
    from evolute._kernel import kernel as kernel
    from evolute._minimize import Optimizer as Optimizer
    from evolute._minimize import OptimizeResult as OptimizeResult
    from evolute._minimize import minimize as minimize
    from evolute._mlp import MLPClassifier as MLPClassifier
    from evolute._mlp import MLPRegressor as MLPRegressor
    from evolute._neighbors import KNeighborsClassifier as KNeighborsClassifier
    from evolute._neighbors import KNeighborsRegressor as KNeighborsRegressor
    from evolute._neighbors import NearestNeighbors as NearestNeighbors
    from evolute._progress import Leader as Leader
    from evolute._transformer import SymbolicTransformer as SymbolicTransformer

__version__: str = _native.VERSION

_nvrtc.announce()

# Each is imported on first use, so that the command and `kernel` do not wait for scikit-learn.
_MODULES = {
    "Calibration": "_calibration",
    "Choice": "_choices",
    "Constant": "_constants",
    "ConvClassifier": "_conv",
    "ConvRegressor": "_conv",
    "DeviceArray": "_kernel",
    "Dynamics": "_dynamics",
    "FrontMember": "_front",
    "Invariant": "_dynamics",
    "KNeighborsClassifier": "_neighbors",
    "KNeighborsRegressor": "_neighbors",
    "Kernel": "_kernel",
    "Leader": "_progress",
    "MLPClassifier": "_mlp",
    "MLPRegressor": "_mlp",
    "NearestNeighbors": "_neighbors",
    "OptimizeResult": "_minimize",
    "Optimizer": "_minimize",
    "Policy": "_evolve",
    "SymbolicClassifier": "_formulas",
    "SymbolicRegressor": "_formulas",
    "SymbolicTransformer": "_transformer",
    "calibrate": "_calibration",
    "evolve": "_evolve",
    "invariant": "_dynamics",
    "kernel": "_kernel",
    "minimize": "_minimize",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'evolute' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"evolute.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*_MODULES, "__version__"]

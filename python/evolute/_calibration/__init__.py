"""Fitting the parameters of the user's model.

`fitting` reads the arguments, and puts the `columns` of the data in a table. A model that is a
`function` becomes a formula by `tracing` where it can. The `result` predicts, saves and draws its
`figure`.
"""

from evolute._calibration.fitting import calibrate
from evolute._calibration.result import Calibration

__all__ = ["Calibration", "calibrate"]

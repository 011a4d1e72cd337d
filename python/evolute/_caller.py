"""Finds the user's own line, at which a warning should point."""

import sys
import traceback

# A pipeline or a cross-validation stands between the user and an estimator.
_LIBRARIES = {"evolute", "joblib", "sklearn"}


def stacklevel() -> int:
    """The `stacklevel` of the nearest frame outside Evolute and the libraries that call it."""
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe(1)), start=1):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            return level
    return 1

"""What Ctrl-C does once a search has ended with its best so far."""

import sys
import traceback
import warnings

# Each runs one search after another, and would take one that was cut short for a whole one.
_LOOPS = (
    "evolute._minimize_calls",
    "joblib.",
    "sklearn.ensemble",
    "sklearn.feature_selection",
    "sklearn.model_selection",
    "sklearn.multi",
)


def warn_or_raise(interrupt: KeyboardInterrupt, stacklevel: int) -> None:
    """A search on its own returns, with a warning. One in a library's loop ends the loop too."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").startswith(_LOOPS):
            raise interrupt
    warnings.warn("the search was interrupted; the best so far is kept", stacklevel=stacklevel + 1)

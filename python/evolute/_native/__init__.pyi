from collections.abc import Sequence

from . import calibrate as calibrate
from . import kernel as kernel
from . import minimize as minimize
from . import search as search

VERSION: str

def command(words: Sequence[str]) -> int: ...

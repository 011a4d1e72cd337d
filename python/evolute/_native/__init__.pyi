from collections.abc import Sequence
from os import PathLike

from . import calibrate as calibrate
from . import cluster as cluster
from . import dynamics as dynamics
from . import kernel as kernel
from . import learn as learn
from . import minimize as minimize
from . import search as search

VERSION: str
SYMPY_FORMS: dict[str, str]

def command(words: Sequence[str]) -> int: ...
def check_destination(
    path: str | PathLike[str], what: str, others: Sequence[str | PathLike[str]]
) -> None: ...
def write_file(path: str | PathLike[str], contents: bytes) -> None: ...

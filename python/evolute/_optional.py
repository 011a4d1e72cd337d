"""Packages that only some methods need."""

from importlib import import_module
from typing import Any


def require(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: run `pip install {package}`") from error

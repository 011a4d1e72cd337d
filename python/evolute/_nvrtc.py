"""Tells the engine where pip put NVRTC, NVIDIA's kernel compiler."""

import os
from importlib.util import find_spec
from pathlib import Path

# Inside the namespace package `nvidia`: version 13 and then 12, each on Linux and on Windows.
_FOLDERS = ("cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin")


def announce() -> None:
    """Sets EVOLUTE_NVRTC, unless the user has."""
    spec = find_spec("nvidia")
    roots = (spec.submodule_search_locations or []) if spec else []
    folders = (Path(root, folder) for root in roots for folder in _FOLDERS)
    if found := [str(folder) for folder in folders if folder.is_dir()]:
        os.environ.setdefault("EVOLUTE_NVRTC", os.pathsep.join(found))

"""Finding TensorRT and the CUDA libraries, so that users set no search path.

Paddle opens them by unversioned names, which pip's wheels do not ship, and only through the search
path that the process started with. So workers start with a folder of links on that path.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from autoscan.paddle import wheel

_LIBRARIES = (
    "libnvinfer",
    "libnvinfer_plugin",
    "libcudnn",
    "libcublas",
    "libcublasLt",
    "libnvrtc",
    "libcudart",
    "libcurand",
    "libcusolver",
    "libcuda",
)
_IN_SITE_PACKAGES = ("tensorrt", "tensorrt_libs", "nvidia/*/lib")
_ON_THE_SYSTEM = (
    "usr/lib/*-linux-gnu",
    "usr/lib64",
    "usr/lib/wsl/lib",
    "usr/local/cuda*/lib64",
    "usr/local/nvidia/lib64",
    "usr/local/TensorRT*/lib",
    "opt/TensorRT*/lib",
)


def wanted_versions() -> dict[str, int]:
    """The major version of each library that the installed Paddle was built against, where it says."""
    built = wheel.built_against()
    cuda, wanted = built.get("cuda") or _cuda_of_tensorrt(), {"libcuda": 1, "libcurand": 10}
    if cuda:
        wanted |= dict.fromkeys(("libcublas", "libcublasLt", "libnvrtc", "libcudart"), cuda)
        wanted["libcusolver"] = cuda - (cuda >= 12)
    if "cudnn" in built:
        wanted["libcudnn"] = built["cudnn"]
    if "tensorrt" in built:
        wanted |= dict.fromkeys(("libnvinfer", "libnvinfer_plugin"), built["tensorrt"])
    return wanted


def find_libraries(folders: Iterable[Path] | None = None) -> dict[str, Path]:
    """Where each library is. The wanted version wins over the order of the folders, except in the user's own."""
    chosen = _chosen_folders() if folders is None else []
    everywhere = chosen + list(_usual_folders() if folders is None else folders)
    found, wanted = {}, wanted_versions()
    for name in _LIBRARIES:
        exact = [f"{name}.so.{wanted[name]}{rest}" for rest in ("", ".*")] if name in wanted else []
        for places, patterns in ((chosen, [f"{name}.so"]), (everywhere, exact), (everywhere, [f"{name}.so*"])):
            paths = (path for folder in places for pattern in patterns for path in sorted(folder.glob(pattern)))
            if path := next(filter(Path.is_file, paths), None):
                found[name] = path
                break
    return found


def package_roots() -> list[Path]:
    """Where pip may have put packages: the user's folder, the environment's `tensorrt` folder, and Python's path."""
    imported = [Path(entry).absolute() for entry in sys.path if entry]
    return [*_path_variable("AUTOSCAN_TENSORRT_DIR"), Path(sys.prefix, "tensorrt"), *imported]


def _cuda_of_tensorrt() -> int | None:
    """A Paddle for the CPU leaves the choice to TensorRT's packages. TensorRT is used before TensorRT-RTX."""
    for pattern in ("tensorrt_cu*.dist-info", "tensorrt_rtx_cu*.dist-info"):
        for path in (path for root in package_roots() for path in sorted(root.glob(pattern))):
            if named := re.search(r"_cu(\d+)", path.name):
                return int(named[1])
    return None


def search_path(links: Path) -> dict[str, str]:
    """Make the folder of links, and return the environment that puts it and the real folders in reach."""
    found = find_libraries()
    links.mkdir()
    for name, path in found.items():
        (links / f"{name}.so").symlink_to(path)
    real = [str(path.parent) for path in found.values() if not path.is_relative_to("/usr/lib")]
    inherited = [str(folder) for folder in _path_variable("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(dict.fromkeys([str(links), *real, *inherited]))}


def _path_variable(name: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get(name, "").split(os.pathsep) if entry]


def _chosen_folders() -> list[Path]:
    named = [folder for root in _path_variable("AUTOSCAN_TENSORRT_DIR") for folder in _within(root)]
    return named + [folder for folder in _path_variable("LD_LIBRARY_PATH") if folder.name != "stubs"]


def _usual_folders() -> Iterator[Path]:
    yield from _within(Path(sys.prefix, "tensorrt"))
    for entry in filter(None, sys.path):
        yield from (folder for pattern in _IN_SITE_PACKAGES for folder in Path(entry).absolute().glob(pattern))
    yield Path(sys.prefix, "lib")
    for pattern in _ON_THE_SYSTEM:
        yield from sorted(Path("/").glob(pattern))


def _within(root: Path) -> list[Path]:
    """The library folders of an unpacked TensorRT, or of a `pip install --target`."""
    return [root, root / "lib", *(folder for pattern in _IN_SITE_PACKAGES for folder in root.glob(pattern))]


def links_folder() -> Path:
    """The first folder on the library search path, which belongs to this process's fork server."""
    return Path(os.environ["LD_LIBRARY_PATH"].partition(os.pathsep)[0])

"""Finding TensorRT and the CUDA libraries, so that users set no search path.

Paddle opens them by unversioned names, which pip's wheels do not ship, and only through the search
path that the process started with. So workers start with a folder of links on that path.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

#: Each library, and the version that the Paddle 2.6 wheel was built against.
WANTED = {
    "libnvinfer": "8",
    "libnvinfer_plugin": "8",
    "libcudnn": "8",
    "libcublas": "11",
    "libcublasLt": "11",
    "libnvrtc": "11.2",
    "libcurand": "10",
    "libcusolver": "11",
    "libcuda": "1",
}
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


def find_libraries(folders: Iterable[Path] | None = None) -> dict[str, Path]:
    """Where each library is. The wanted version wins over the order of the folders, except in the user's own."""
    chosen = _chosen_folders() if folders is None else []
    others = list(_usual_folders() if folders is None else folders)
    found = {}
    for name, version in WANTED.items():
        exact, any_version = f"{name}.so.{version}", f"{name}.so*"
        for places, pattern in (
            (chosen, f"{name}.so"),
            (chosen + others, exact),
            (chosen + others, any_version),
        ):
            if path := next((p for folder in places for p in sorted(folder.glob(pattern)) if p.is_file()), None):
                found[name] = path
                break
    return found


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

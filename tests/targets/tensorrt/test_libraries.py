"""Finding NVIDIA's libraries and TensorRT's Python package."""

import os
import sys
from importlib.machinery import ModuleSpec

import pytest
from packaging.tags import sys_tags

from autoscan.paddle import wheel
from autoscan.targets.onnx import nvidia
from autoscan.targets.tensorrt.native import bindings, libraries

OLD = ("libnvinfer.so.8", "libcudnn.so.8", "libcublas.so.11", "libnvrtc.so.11.2", "libcudart.so.11.0")
NEW = ("libnvinfer.so.10", "libcudnn.so.9", "libcublas.so.12", "libnvrtc.so.12", "libcudart.so.12")
THIS_PYTHON = str(next(iter(sys_tags())))


def touch(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch()
    return folder


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The only folder of packages."""
    for name in ("AUTOSCAN_TENSORRT_DIR", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, "")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "environment"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setattr(libraries, "_ON_THE_SYSTEM", ())
    return tmp_path / "site"


def install_paddle(site, monkeypatch, **versions):
    lines = "".join(f"{name}_version     = '{version}'\n" for name, version in versions.items())
    (touch(site / "paddle" / "version") / "__init__.py").write_text(lines)
    spec = ModuleSpec("paddle", None, origin=str(site / "paddle" / "__init__.py"))
    monkeypatch.setattr(wheel.util, "find_spec", lambda _: spec)


def install_tensorrt(root, distribution, package, tag=THIS_PYTHON):
    (touch(root / f"{distribution}-1.0.dist-info") / "WHEEL").write_text(f"Tag: {tag}\n")
    (touch(root / package) / "__init__.py").write_text("Builder = 'the builder'\n")
    return root / package


@pytest.mark.paddle2
def test_the_real_wheel_wants_cuda_11_and_tensorrt_8():
    assert wheel.built_against() == {"cuda": 11, "cudnn": 8, "tensorrt": 8}


@pytest.mark.paddle3
def test_the_real_wheel_for_the_cpu_wants_nothing():
    assert wheel.built_against() == {}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("versions", "wanted"),
    [
        ({"cuda": "11.8", "cudnn": "8.6.0"}, OLD),
        ({"cuda": "12.6", "cudnn": "9.5.1", "tensorrt": "10.5.0"}, NEW),
        ({"cuda": "12.6", "cudnn": "9.5.1", "tensorrt": "1.0.500"}, NEW),
        ({"cuda": "12.0", "cudnn": "8.9.1", "tensorrt": "8.6.1"}, OLD[:2] + NEW[2:]),
    ],
)
def test_the_builds_version_wins_over_an_earlier_folder(site, monkeypatch, versions, wanted, order):
    install_paddle(site, monkeypatch, **versions)
    folders = [touch(site / "old", *OLD), touch(site / "new", *NEW)][::order]
    assert {path.name for path in libraries.find_libraries(folders).values()} == set(wanted)


def test_another_version_is_better_than_none(site, monkeypatch):
    install_paddle(site, monkeypatch, cuda="11.8", cudnn="8.6.0")
    assert {path.name for path in libraries.find_libraries([touch(site / "new", *NEW)]).values()} == set(NEW)


@pytest.mark.parametrize(("package", "folder"), [("tensorrt_cu12", "cuda_runtime"), ("tensorrt_rtx_cu13_libs", "cu13")])
def test_polygraphy_is_shown_the_runtime_that_tensorrt_wants(site, monkeypatch, package, folder):
    install_paddle(site, monkeypatch, cuda="False", tensorrt="None")
    touch(site / f"{package}-1.0.dist-info")
    touch(site / "nvidia/cuda_runtime/lib", "libcudart.so.12")
    touch(site / "nvidia/cu13/lib", "libcudart.so.13")
    nvidia.show_cuda_runtime.__wrapped__()
    assert os.environ["LD_LIBRARY_PATH"] == str(site / "nvidia" / folder / "lib")


@pytest.mark.parametrize("place", ["site", "environment/tensorrt", "named"])
@pytest.mark.parametrize(
    ("distribution", "package"),
    [("tensorrt", "tensorrt"), ("tensorrt_cu12", "tensorrt"), ("tensorrt_cu12_bindings", "tensorrt_bindings")],
)
def test_the_python_package_is_imported_under_any_name(site, monkeypatch, place, distribution, package):
    monkeypatch.setenv("AUTOSCAN_TENSORRT_DIR", str(site.parent / "named"))
    assert not nvidia.has_tensorrt()
    install_tensorrt(site.parent / place, distribution, package)
    assert nvidia.has_tensorrt()
    try:
        assert bindings.import_tensorrt().Builder == __import__("tensorrt").Builder == "the builder"
    finally:
        for name in ("tensorrt", package):
            sys.modules.pop(name, None)
    assert sys.path == [str(site)]


def test_another_pythons_wheel_gives_its_libraries_alone(site):
    folder = install_tensorrt(site, "tensorrt", "tensorrt", "cp39-none-manylinux_2_17_x86_64")
    (folder / "libnvinfer.so.8").touch()
    assert not nvidia.has_tensorrt()
    assert libraries.find_libraries()["libnvinfer"] == folder / "libnvinfer.so.8"


@pytest.mark.parametrize("place", ["site-packages", "beside the environment", "named by the user"])
def test_tensorrt_is_linked_under_the_name_that_paddle_opens(tmp_path, monkeypatch, place):
    root = tmp_path / "tensorrt"
    real = touch(root / "tensorrt", "libnvinfer.so.8")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setenv("AUTOSCAN_TENSORRT_DIR", str(root) * (place == "named by the user"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path if place == "beside the environment" else tmp_path / "nothing"))
    monkeypatch.setattr(sys, "path", [str(root)] * (place == "site-packages"))
    path = libraries.search_path(tmp_path / "links")["LD_LIBRARY_PATH"].split(":")
    assert path[:2] == [str(tmp_path / "links"), str(real)]
    assert (tmp_path / "links" / "libnvinfer.so").resolve() == real / "libnvinfer.so.8"

"""The cache of compiled kernels, on TensorRT's own compiler, which needs no GPU."""

import ctypes
import os
from ctypes import byref, c_char_p, c_size_t, c_void_p

import pytest

from autoscan.targets.tensorrt.native.kernel_cache import KernelCache, Shelf
from autoscan.targets.tensorrt.native.libraries import find_libraries
from autoscan.targets.tensorrt.native.tactics import TACTIC_BYTES, FirstTactic

SOURCE = "template <int N> __global__ void add(float *x) { *x += N; }"


@pytest.fixture(scope="module")
def library():
    found = find_libraries().get("libnvinfer")
    library = found and ctypes.CDLL(str(found))
    if not hasattr(library, "_ZN5pwgen19nvrtcCompileProgramE"):
        pytest.skip("needs TensorRT 8.5's libraries")
    return library


def compiled(library, source=SOURCE, kernel=b"add<1>", card=b"sm_80"):
    """Calls the compiler as TensorRT does. Gives the kernel's name and code, or the log."""

    def call(name, *arguments):
        address = c_void_p.in_dll(library, f"_ZN5pwgen{len(name) + 5}nvrtc{name}E").value
        return ctypes.CFUNCTYPE(ctypes.c_int)(address)(*arguments)

    def product(name):
        assert call(f"Get{name}Size", program, byref(size)) == 0
        content = ctypes.create_string_buffer(size.value)
        assert call(f"Get{name}", program, content) == 0
        return content.raw

    program, size, name = c_void_p(), c_size_t(), c_char_p()
    assert call("CreateProgram", byref(program), source.encode(), None, 0, None, None) == 0
    assert call("AddNameExpression", program, kernel) == 0
    if call("CompileProgram", program, 1, (c_char_p * 1)(b"--gpu-architecture=" + card)):
        return product("ProgramLog")
    assert call("GetLoweredName", program, kernel, byref(name)) == 0
    result = name.value, product("PTX"), product("CUBIN")
    assert call("DestroyProgram", byref(program)) == 0
    return result


class CountingShelf(Shelf):
    kept = 0

    def keep(self, key, parts):
        self.kept += 1
        super().keep(key, parts)


@pytest.mark.parametrize(
    "change", [{}, {"source": SOURCE.replace("+=", "*=")}, {"kernel": b"add<2>"}, {"card": b"sm_90"}]
)
def test_only_the_same_kernel_is_recalled_and_it_is_the_compilers_own(library, tmp_path, change):
    with KernelCache(library, "build", Shelf(tmp_path)).taken():
        compiled(library)
    with KernelCache(library, "build", shelf := CountingShelf(tmp_path)).taken():
        again = compiled(library, **change)
    assert again == compiled(library, **change) and shelf.kept == bool(change)


def test_an_error_is_the_compilers_and_is_not_kept(library, tmp_path):
    with KernelCache(library, "build", Shelf(tmp_path)).taken():
        assert b"error" in compiled(library, "no such code")
    assert not list(tmp_path.iterdir())


def test_a_damaged_entry_is_a_miss(tmp_path):
    Shelf(tmp_path).keep("key", parts := {"CUBIN": bytes(range(256))})
    whole = (tmp_path / "key").read_bytes()
    assert Shelf(tmp_path).recall("key") == parts
    for damaged in (b"", whole[:-30], whole[:100] + b"xx" + whole[102:]):
        (tmp_path / "key").write_bytes(damaged)
        assert Shelf(tmp_path).recall("key") is None


def test_the_entries_that_were_used_last_stay(tmp_path):
    shelf = Shelf(tmp_path, most_bytes=2500)
    for age, key in enumerate("ab"):
        shelf.keep(key, {"CUBIN": os.urandom(1000)})
        os.utime(tmp_path / key, (age, age))
    shelf.recall("a")
    shelf.keep("c", {"CUBIN": os.urandom(1000)})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]


def test_the_list_of_tactics_is_short_only_during_a_quick_build(library):
    first = FirstTactic(library)
    with first.taken():
        assert FirstTactic(library).tactics.end - first.tactics.begin == TACTIC_BYTES
    assert first.tactics.end - first.tactics.begin == 32 * TACTIC_BYTES

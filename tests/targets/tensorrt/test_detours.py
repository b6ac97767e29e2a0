"""Detours, on two small libraries that call each other as CUDA's runtime calls its driver."""

import ctypes
import shutil
import subprocess
from ctypes import POINTER, c_int

import pytest

from autoscan.targets.tensorrt.native.detours import Detour

DRIVER = """
int answer(int *out, int question) { *out = question + 1; return 0; }
static int same_answer(int *out, int question) { return answer(out, question); }
int cuGetProcAddress(const char *name, void **address, int version, long flags) { *address = same_answer; return 0; }
"""
RUNTIME = """
static int (*kept)(int *, int);
void start(void *address) { kept = address; }
int ask(int question) { int out = -1; kept(&out, question); return out; }
"""


@pytest.fixture
def load(tmp_path):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")

    def built(name, source):
        path = tmp_path / f"{name}.so"
        subprocess.run([compiler, "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
        return ctypes.CDLL(str(path))

    return built


def doubled(real, out, question):
    return real(out, 2 * question)


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_detour_holds_for_one_library_and_only_while_it_is_taken(load, is_exported):
    driver, runtime, bystander = load("driver", DRIVER), load("runtime", RUNTIME), load("bystander", RUNTIME)
    detour = Detour(runtime, driver, "answer", (POINTER(c_int), c_int), doubled)
    address = ctypes.c_void_p()
    driver.cuGetProcAddress(b"answer", ctypes.byref(address), 0, ctypes.c_long(0))
    for library in (runtime, bystander):
        library.start(driver.answer if is_exported else address)
    with pytest.raises(KeyError), detour.taken():
        inside = runtime.ask(10), bystander.ask(10)
        raise KeyError
    assert (inside, runtime.ask(10)) == ((21, 11), 11)


def test_a_variable_that_is_filled_in_late_is_found_and_one_that_has_changed_is_left_alone(load):
    driver, runtime = load("driver", DRIVER), load("runtime", RUNTIME)
    detour = Detour(runtime, driver, "answer", (POINTER(c_int), c_int), doubled)

    def answers(times):
        for _ in range(times):
            with detour.taken():
                yield runtime.ask(10)

    other = ctypes.CFUNCTYPE(c_int, POINTER(c_int), c_int)(lambda out, question: 0)
    runtime.start(other)
    assert set(answers(20)) == {-1}
    runtime.start(driver.answer)
    assert [*answers(20)][-1] == 21
    runtime.start(other)
    assert set(answers(3)) == {runtime.ask(10)} == {-1}

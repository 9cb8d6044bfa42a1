"""Delegates that were built for another TFLite, or for its other delegate interface."""

import shutil

import pytest

from delegate.doctor.abi import check_release, explain_crash
from delegate.doctor.library import check_library
from tests.doctor.support import compile_library

pytestmark = [
    pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
ENTRY_POINTS = "void tflite_plugin_create_delegate() {} void tflite_plugin_destroy_delegate() {}"


def calling(symbol):
    return f"void {symbol}(void); void g() {{ {symbol}(); }}"


def linked_to_tflite(folder, release):
    name = f"libtensorflow-lite.so.{release}"
    tflite = compile_library(folder / name, "void f() {}", f"-Wl,-soname,{name}")
    source = calling("f") + ENTRY_POINTS
    return compile_library(folder / "libvx.so", source, tflite, f"-Wl,-rpath,{folder}"), tflite


@pytest.mark.parametrize(
    ("source", "cause", "remedy"),
    [
        ("int TFL_TheStableDelegate;" + calling("TfLiteOpaqueTensorData"), "stable", "classic"),
        (ENTRY_POINTS + calling("TfLiteOpaqueTensorData"), "an opaque delegate", "classic"),
        (ENTRY_POINTS + calling("TfLiteIntArrayCreate"), "ABI mismatch", "tools/install"),
        (ENTRY_POINTS + calling("_ZN6tflite11NumElementsEv"), "ABI mismatch", "tools/install"),
    ],
)
def test_a_library_that_cannot_load_here_is_recognised(tmp_path, source, cause, remedy):
    library = compile_library(tmp_path / "libdelegate.so", source)
    last = check_library(str(library), 30, named=True)[-1]
    assert last.status == "failed"
    assert cause in last.detail
    assert remedy in last.remedy


def test_a_delegate_with_both_interfaces_is_sound(tmp_path):
    library = compile_library(tmp_path / "lib.so", "int TFL_TheStableDelegate;" + ENTRY_POINTS)
    assert [check.status for check in check_library(str(library), 30, named=True)] == ["ok"] * 3


def test_a_delegate_from_an_older_image(tmp_path):
    library, tflite = linked_to_tflite(tmp_path, "2.12.1")
    tflite.rename(tmp_path / "libtensorflow-lite.so.2.16.2")
    detail = check_library(str(library), 30, named=True)[-1].detail
    assert detail.startswith("ABI mismatch: it was built for libtensorflow-lite.so.2.12.1")


def test_releases_are_compared(tmp_path, faulty_library):
    library = str(linked_to_tflite(tmp_path, "2.12.1")[0])
    assert check_release(library, "tflite-runtime", "2.12.0", 30).status == "ok"
    other = check_release(library, "tflite-runtime", "2.14.0", 30)
    assert (other.status, explain_crash(other)) == (
        "warning",
        "ABI mismatch: the delegate was built with TFLite 2.12.1, and the runtime is 2.14.0",
    )
    assert check_release(str(faulty_library), "tflite-runtime", "2.14.0", 30) is None

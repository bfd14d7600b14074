import ctypes
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from kernelcheck import explain
from tests.builders.binaries import ZIG, data_object, zig
from tests.builders.libraries import library

LINK_ADVICE = re.compile(r"-L\b|rpath-link|to the link")


@pytest.mark.parametrize(
    ("log", "rule", "said"),
    [
        ("./m.so: undefined symbol: cudaMalloc", "missing-library", "load libcudart.so first"),
        ("./m.so: undefined symbol: cudaBlur", "missing-library", "the library that defines it"),
        ("./m.so: undefined symbol: _ZN3tvm7runtime6ModuleE", "missing-library", "libtvm_runtime"),
        ("./m.so: undefined symbol: dlopen, version GLIBC_2.34", "symbol-version", "GLIBC_2.34"),
        ("m: symbol f version GLIBC_2.34 not defined in file libc", "symbol-version", "GLIBC_2.34"),
        ("libx.so: undefined reference to `dlopen@GLIBC_2.34'", "symbol-version", "GLIBC_2.34"),
        ("OSError: model.so: cannot open shared object file", "missing-library", "./model.so"),
        ("OSError: ./model.so: cannot open shared object file", None, "another processor"),
        ("libcudnn.so.8: cannot open shared object file", "missing-library", "LD_LIBRARY_PATH"),
        ("x: libcud\nnn.so.8: cannot open shared object file", "missing-library", "libcudnn.so.8"),
        ("libcuda.so.1: cannot open shared object file", "missing-library", "NVIDIA's driver"),
    ],
)
def test_where_a_linkers_flags_would_not_help(log, rule, said):
    (found,) = explain(log)
    assert (found.rule, said in found.message + found.remedy) == (rule, True)
    assert not LINK_ADVICE.search(found.remedy)


@pytest.mark.parametrize("symbol", ["cudaBlur", "cudaMemoize", "cudaFree(Image*, int)", "clAmp"])
def test_a_function_of_ones_own_is_no_librarys(symbol):
    (found,) = explain(f"undefined reference to `{symbol}'")
    assert found.message.endswith(f"no library that is known: {symbol.partition('(')[0]}.")


@pytest.mark.parametrize(
    ("header", "name"), [("cuda_runtime_api.h", "libcudart.so"), ("cuda.h", "libcuda.so")]
)
def test_every_function_in_nvidias_headers_is_known(header, name):
    paths = Path(sysconfig.get_path("platlib")).glob(f"nvidia/*/include/{header}")
    text = "".join(path.read_text(errors="replace") for path in paths)
    symbols = set(re.findall(r"CUDA(?:RT)?API (cu\w+)\(", text))
    (found,) = explain("".join(f"undefined reference to `{each}'\n" for each in symbols))
    assert found.message.startswith(name)
    assert f" {len(symbols):,} of the" in found.message


def test_a_component_is_named_with_one_article():
    assert "install the CUDA toolkit for" in explain("ld: cannot find -lcudart")[0].remedy


def test_what_lld_really_says(tmp_path, write):
    source = 'void cudaBlur(float*, int); extern "C" void cudaFree(), _start();'
    source += "void _start() { cudaBlur(0, 0); cudaFree(); }"
    code = tmp_path / "a.o"
    zig("clang", "-target", "x86_64-linux-gnu", "-c", write("a.cc", source), "-o", code)

    def link(*inputs):
        command = [ZIG, "ld.lld", code, *inputs, "-o", tmp_path / "out"]
        return explain(subprocess.run(command, capture_output=True, check=False).stderr)

    runtime, own = link()
    assert (runtime.message.split()[0], own.message.split()[-1]) == ("libcudart.so", "cudaBlur.")
    assert all(LINK_ADVICE.search(each.remedy) for each in (runtime, own))
    assert link("-lcudnn")[0].message.startswith("libcudnn.so ")
    foreign = data_object(tmp_path / "b.o", "aarch64-linux-gnu", {"x": b"1"})
    assert [each.rule for each in link(foreign)] == ["host-architecture"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc's loader")
@pytest.mark.parametrize("triple", ["powerpc64le-linux-gnu", "i686-linux-gnu"])
def test_what_the_loader_really_says_of_another_processors_library(tmp_path, triple):
    module = library(tmp_path / "model.so", triple=triple)
    with pytest.raises(OSError, match=r"model\.so") as raised:
        ctypes.CDLL(str(module))
    (found,) = explain(str(raised.value), module=module, devices="a100,host=x86_64")
    assert (found.rule, "shows the cause" in found.message) == ("host-architecture", True)

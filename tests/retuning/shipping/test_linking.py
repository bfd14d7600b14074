import re
import shutil
import subprocess
from pathlib import Path

import capstone
import pytest
import retune_onnx
from elftools.elf.elffile import ELFFile
from onnx import helper

import kernelcheck
from tests.builders import binaries, oclgrind

pytestmark = pytest.mark.slow

CONV = kernelcheck.Convolution(data=(1, 4, 12, 12), weight=(8, 4, 3, 3))
CALLER = Path(binaries.__file__).with_name("call_library.c")


def elf(path):
    return ELFFile.load_from_path(path)


def undefined(path):
    symbols = elf(path).get_section_by_name(".dynsym").iter_symbols()
    return {each.name for each in symbols if each.name and each["st_shndx"] == "SHN_UNDEF"}


@pytest.mark.parametrize(
    ("host", "emulator"),
    [("arm-linux-gnueabihf", "qemu-arm"), ("aarch64-linux-gnu", "qemu-aarch64")],
)
def test_an_arm_library_loads_and_its_host_code_runs(tmp_path, host, emulator):
    oclgrind.require(shutil.which(emulator) and Path("/usr", host, "lib").is_dir(), emulator)
    kernelcheck.retune(CONV, "mali-g610", tmp_path / "m.so", host=host.partition("-")[0])
    assert undefined(tmp_path / "m.so") == {"TVMFFIErrorSetRaisedFromCStrParts"}
    binaries.zig("cc", "-target", host, "-O2", "-rdynamic", CALLER, "-o", tmp_path / "call")
    command = [emulator, "-L", f"/usr/{host}", tmp_path / "call", tmp_path / "m.so"]
    assert subprocess.check_output(command, text=True) == "TypeError\n"


@pytest.mark.parametrize(("host", "is_complete"), [(None, True), ("arm", False)])
def test_an_android_library_names_all_that_it_needs(tmp_path, host, is_complete):
    report = kernelcheck.retune(CONV, "adreno-650", path := tmp_path / "libm1.so", host=host)
    assert ("android" in report.host, report.is_complete) == (True, is_complete)
    tags = list(elf(path).get_section_by_name(".dynamic").iter_tags())
    needed = {each.needed for each in tags if each["d_tag"] == "DT_NEEDED"}
    assert needed == {"libtvm_ffi.so", "libc.so", "libm.so", "libdl.so"}
    assert [each.soname for each in tags if each["d_tag"] == "DT_SONAME"] == ["libm1.so"]
    assert undefined(path) == {"TVMFFIErrorSetRaisedFromCStrParts"}
    assert {each["p_align"] for each in elf(path).iter_segments("PT_LOAD")} == {16384}


@pytest.mark.parametrize(
    ("device", "name", "host", "start"),
    [
        ("gtx-1080", "m.dll", "x86_64-pc-windows-msvc", b"MZ"),
        ("gtx-1080", "m.lib", "x86_64-pc-windows-msvc", b"!<arch>"),
        ("apple-m1", "m.dylib", "aarch64-apple-darwin", b"\xcf\xfa\xed\xfe"),
        ("adreno-650", "libm.a", "aarch64-linux-android", b"!<arch>"),
        ("adreno-650", "m.tar", "aarch64-linux-android", b"\x1f\x8b"),
    ],
)
def test_each_form_scans_clean_for_its_host(tmp_path, device, name, host, start):
    assert kernelcheck.retune(CONV, device, tmp_path / name).host == host
    assert [each.name for each in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes().startswith(start)
    report = kernelcheck.scan(tmp_path / name, device, host=host, strict=True)
    assert (report.verdict, report.kernels[0].launches[0].kind) == ("pass", "constant")


@pytest.mark.parametrize(
    ("name", "given", "prefix"), [("lib3d-net.a", None, "_3d_net_"), ("m.tar", "mine_", "mine_")]
)
def test_a_system_library_registers_under_its_prefix(tmp_path, name, given, prefix):
    report = kernelcheck.retune(CONV, "adreno-650", tmp_path / name, system_lib_prefix=given)
    (kernel,) = kernelcheck.scan(tmp_path / name).kernels
    assert (report.system_lib_prefix, kernel.member) == (prefix, f"{prefix}devc.o")
    assert kernel.name == f"{prefix}conv_kernel"


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("m.so", {"system_lib_prefix": "a_"}, "only for a .a"),
        ("m.a", {"system_lib_prefix": "../a"}, "start of a name in C"),
        ("m.so", {"host": "arm64-apple-ios"}, "cannot be linked here"),
        ("m.so", {"cuda_source": True}, "the module is OpenCL"),
    ],
)
def test_a_form_that_cannot_be_made(tmp_path, name, options, cause):
    with pytest.raises(kernelcheck.UsageError, match=cause):
        kernelcheck.retune(CONV, "adreno-650", tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def one_node_model(write, node, shape, constants=()):
    given, got = (helper.make_tensor_value_info(n, 1, s) for n, s in (("x", shape), ("y", None)))
    graph = helper.make_graph(node, "g", [given], [got], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return write("m.onnx", model.SerializeToString())


def test_android_code_leaves_x18_to_the_shadow_call_stack(write, tmp_path):
    model = write("m.onnx", retune_onnx.small_network().SerializeToString())
    kernelcheck.retune(model, "adreno-650", tmp_path / "m.so")
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    code = elf(tmp_path / "m.so").get_section_by_name(".text").data()
    registers = {
        n for *_, text in decoder.disasm_lite(code, 0) for n in re.findall(r"\b[xw](\d+)", text)
    }
    assert registers & {"17", "18", "19"} == {"17", "19"}


def test_32_bit_arm_finds_its_helpers_for_doubles(write, tmp_path):
    count = helper.make_tensor("k", 7, [1], [2])
    model = one_node_model(
        write, [helper.make_node("TopK", ["x", "k"], ["y", "i"])], [4, "W"], [count]
    )
    kernelcheck.retune(model, "mali-t628", tmp_path / "m.so")
    assert [name for name in undefined(tmp_path / "m.so") if name.startswith("__")] == []


def test_an_operator_that_only_python_runs_is_not_shipped(write, tmp_path):
    nodes = [
        helper.make_node("NonZero", ["x"], ["i"]),
        helper.make_node("Cast", ["i"], ["y"], to=1),
    ]
    with pytest.raises(kernelcheck.RepairError, match="runs nonzero only in Python"):
        kernelcheck.retune(one_node_model(write, nodes, [4, 6]), "adreno-650", tmp_path / "m.so")
    assert not (tmp_path / "m.so").exists()

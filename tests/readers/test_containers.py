import gzip
import struct
import subprocess
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelcheck import InputError
from kernelcheck.readers.inputs import read_module
from tests.builders import blobs, schedules
from tests.builders.binaries import data_object, elf_library, tar, zig

pytestmark = pytest.mark.slow

BLOB = blobs.layout_b(("GraphExecutorFactory", blobs.graph_factory()), blobs.OPENCL)
SYMBOL = "__tvm_dev_mblob"


def contents(path):
    module = read_module(path)
    names = [kernel.name for program in module.programs for kernel in program.kernels]
    return names, [gap.reason for gap in module.gaps]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The same blob in each kind of container."""
    folder = tmp_path_factory.mktemp("containers")
    coff = data_object(folder / "coff.o", "x86_64-pc-windows-msvc", {SYMBOL: BLOB})
    macho = data_object(folder / "macho.o", "arm64-apple-macos11", {f"_{SYMBOL}": BLOB})
    library = elf_library(folder / "elf.so", {SYMBOL: BLOB}, "aarch64-linux-gnu", "--strip-all")
    zig("lld-link", "-dll", "-noentry", f"-export:{SYMBOL},DATA", coff, f"-out:{folder}/pe.dll")
    zig("cc", "-target", "aarch64-macos", "-shared", "-nostdlib", macho, "-o", folder / "m.dylib")
    inner = tar({"lib0.c": "int f(void);", "devc.o": (folder / "elf.o").read_bytes()}, "w:gz")
    parameters = struct.pack("<QQ", 0xF7E58D4F05049CB7, 0) + BLOB
    return {
        "elf-library": library.read_bytes(),
        "elf-object": (folder / "elf.o").read_bytes(),
        "coff-object": coff.read_bytes(),
        "dll": (folder / "pe.dll").read_bytes(),
        "macho-object": macho.read_bytes(),
        "dylib": (folder / "m.dylib").read_bytes(),
        "export": inner,
        "tvmc-tar": tar({"mod.tar": inner, "mod.json": "{}", "mod.params": parameters}),
        "tvmc-dll": tar({"./mod.so": (folder / "pe.dll").read_bytes(), "./mod.json": "{}"}),
        "c-array": tar({"lib.o": "", "devc.cc": blobs.c_array(BLOB)}, "w:gz"),
    }


def test_containers_are_told_by_content(samples, write):
    for kind, data in samples.items():
        assert contents(write("misleading.txt", data)) == (["k"], []), kind


def test_a_truncated_container_is_never_read_as_whole(samples, write):
    for kind, data in samples.items():
        # Padding at the end of a tar or a DLL is no part of its content.
        whole = len(data.rstrip(b"\0"))
        for size in {*range(1, whole, max(whole // 40, 1)), whole - 1}:
            with pytest.raises(InputError, match=rf"{kind}\.bin: (truncated|is of no known kind)"):
                read_module(write(f"{kind}.bin", data[:size]))


@settings(max_examples=600)
@given(st.data())
def test_corrupt_containers_raise_nothing_but_input_errors(samples, tmp_path_factory, data):
    content = bytearray(samples[data.draw(st.sampled_from(sorted(samples)))])
    positions = st.integers(-min(700, len(content)), min(700, len(content) - 1))
    for position, value in data.draw(
        st.lists(st.tuples(positions, st.integers(0, 255)), min_size=1)
    ):
        content[position] = value
    path = tmp_path_factory.getbasetemp() / "corrupt"
    path.write_bytes(content)
    with suppress(InputError):
        assert len(contents(path)[0]) <= 1


@pytest.mark.parametrize(
    ("triple", "prefix"),
    [
        ("armv7-linux-gnueabihf", ""),
        ("riscv64-linux-gnu", ""),
        ("powerpc64-linux-gnu", ""),
        ("i686-pc-windows-msvc", "_"),
        ("aarch64-pc-windows-msvc", ""),
        ("x86_64-apple-macos11", "_"),
        ("armv7-apple-ios9", "_"),
    ],
)
def test_objects_for_any_processor(tmp_path, triple, prefix):
    assert contents(data_object(tmp_path / "a.o", triple, {prefix + SYMBOL: BLOB})) == (["k"], [])


def test_a_coff_object_with_too_many_sections_for_the_plain_form(tmp_path):
    path = data_object(tmp_path / "big.o", "x86_64-pc-windows-msvc", {SYMBOL: BLOB})
    filler = "".join(f'.section .s{number},"dr"\n' for number in range(66000))
    source = path.with_suffix(".s")
    source.write_text(filler + source.read_text().replace(".rdata", ".last"))
    zig("clang", "-target", "x86_64-pc-windows-msvc", "-c", source, "-o", path)
    assert path.read_bytes().startswith(b"\0\0\xff\xff")
    assert contents(path) == (["k"], [])


def test_a_universal_binary_lists_shared_kernels_once(samples, write):
    image = samples["macho-object"]
    slices = [struct.pack(">5I", 0, 0, 48 + i * len(image), len(image), 0) for i in range(2)]
    universal = b"\xca\xfe\xba\xbe\0\0\0\2" + b"".join(slices) + image * 2
    assert contents(write("fat", universal)) == (["k"], [])


def test_an_elf_library_without_its_section_table(samples, write):
    data = bytearray(samples["elf-library"])
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    assert contents(write("bare.so", bytes(data))) == (["k"], [])


def test_each_prefixed_blob_of_a_system_library_is_read(tmp_path):
    other = blobs.layout_c(("opencl", blobs.code_module("source", ["other"], extra_tags=True)))
    symbols = {
        "one___tvm_ffi_library_bin": BLOB,
        "one___tvm_ffi_library_bin_reg_": bytes(4),
        "two___tvm_ffi__library_bin": other,
    }
    assert contents(elf_library(tmp_path / "both.so", symbols)) == (["k", "other"], [])


@pytest.mark.parametrize(("item", "end"), [("0x{:x}", ""), ("0x{:02x}", ",")])
def test_a_c_array_larger_than_one_chunk(write, item, end):
    factory = blobs.graph_factory(bytes(range(256)) * 2000)
    blob = blobs.layout_b(("GraphExecutorFactory", factory), blobs.OPENCL)
    text = blobs.c_array(blob, item=item, end=end).replace("\n", "\r\n")
    assert contents(write("devc.c", text)) == (["k"], [])


@pytest.mark.parametrize("layout", [blobs.layout_a, blobs.layout_c])
def test_a_stripped_executable_is_searched_and_said_to_be(write, layout):
    source = blobs.c_array(layout(blobs.OPENCL)) + f"int main(int n) {{ return {SYMBOL}[n]; }}"
    path = write("main.c", source)
    subprocess.run(["gcc", "-w", "-s", path, "-o", path.with_suffix("")], check=True)
    names, (gap,) = contents(path.with_suffix(""))
    assert (names, "searched" in gap) == (["k"], True)


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"./metadata.json": "{}", "./codegen/host/src/lib0.c": "int f;"}, "Model Library Format"),
        ({"model.json": "{}", "model.params": "p"}, "tvmc saved before compiling"),
        ({"devc.bc": b"BC\xc0\xde\0\0"}, "LLVM bitcode"),
    ],
)
def test_packages_with_nothing_to_read_say_why(write, members, said):
    names, (gap,) = contents(write("a.tar", tar(members)))
    assert (names, said in gap) == ([], True)


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-pc-windows-msvc"])
def test_weights_are_not_copied(tmp_path, write, triple):
    weight_bytes = 64 << 20
    factory = blobs.graph_factory(bytes(weight_bytes))
    blob = blobs.layout_b(("GraphExecutorFactory", factory), blobs.OPENCL)
    path = data_object(tmp_path / "big.o", triple, {SYMBOL: blob})
    if "windows" in triple:
        zig("lld-link", "-dll", "-noentry", f"-export:{SYMBOL},DATA", path, f"-out:{path}.dll")
        path = tmp_path / "big.o.dll"
    archive = write("big.tar", tar({"mod.so": path.read_bytes()}, "w:gz"))
    contents(path)  # Imports are not what is counted.
    tracemalloc.start()
    try:
        assert contents(archive) == (["k"], [])
        assert tracemalloc.get_traced_memory()[1] < weight_bytes / 8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("target", "host"),
    [
        ("opencl", "c"),
        ("cuda", "cuda_host"),
        ("opencl", {"kind": "llvm", "mtriple": "armv7l-linux-gnueabihf"}),
        ("cuda", {"kind": "llvm", "mtriple": "x86_64-pc-windows-msvc"}),
        ("metal", {"kind": "llvm", "mtriple": "arm64-apple-macos11"}),
        ("webgpu", "llvm"),
    ],
    ids=str,
)
def test_archives_that_tvm_itself_exports(tmp_path, target, host):
    module = schedules.module(one=schedules.elementwise(), two=schedules.elementwise(512))
    schedules.build(module, target, host).export_library(str(tmp_path / "m.tar"))
    assert contents(tmp_path / "m.tar") == (["one_kernel", "two_kernel"], [])


def test_a_prefixed_system_library_that_tvm_itself_exports(tmp_path):
    module = schedules.module(one=schedules.elementwise()).with_attr("system_lib_prefix", "pfx_")
    schedules.build(module).export_library(str(tmp_path / "m.tar"))
    assert b"pfx_devc.o" in gzip.decompress((tmp_path / "m.tar").read_bytes())
    assert contents(tmp_path / "m.tar") == (["one_kernel"], [])

from contextlib import suppress

import pytest
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelcheck import InputError, UsageError, scan
from kernelcheck.readers.inputs import read_inputs
from kernelcheck.readers.unpacking import Wanted
from kernelcheck.support.cache import Cache
from kernelcheck.vocabulary.images import Packed
from tests.builders import amd, launches, nvidia, schedules
from tests.builders.binaries import elf_library, tar, zig, zipped
from tests.builders.blobs import cuda_kernel, opencl_kernel

pytestmark = pytest.mark.slow


def test_text_bytes_and_paths_mix(tmp_path, write):
    cubin = nvidia.cubin(tmp_path / "k.cubin", nvidia.ptx({"b": 8}), "sm_80").read_bytes()
    odd_name = write("{x}(1).cl", opencl_kernel("d"))
    inputs = [cuda_kernel("a"), memoryview(cubin), "kernel void c() {}", str(odd_name)]
    assert [(kernel.name, kernel.input) for kernel in scan(inputs, "a100").kernels] == [
        ("a", "<source 1>"),
        ("b", "<bytes 2>"),
        ("c", "<source 3>"),
        ("d", str(odd_name)),
    ]


@pytest.mark.parametrize(
    ("item", "error", "said"),
    [
        ("absent.cu", InputError, "No such file"),
        ("", InputError, "No such file"),
        ("a\0b", InputError, "null"),
        ("int main() {}\n", InputError, "<source>: is of no known kind"),
        (b"", InputError, "empty"),
        (7, UsageError, "of type int"),
        ([], UsageError, "nothing to scan"),
    ],
)
def test_bad_inputs(item, error, said):
    with pytest.raises(error, match=said):
        scan(item)


def test_the_command_never_takes_an_argument_for_source(run):
    assert run("scan", "kernel void c() {}", "--list")[0] == 2


@pytest.mark.parametrize("target", ["opencl", "cuda"])
def test_a_tvm_module_in_memory(target):
    built = schedules.build(schedules.module(f=schedules.elementwise(threads=512)), target)
    for item in (built, tvm.runtime.Executable(built)):
        report = scan(item, "gtx-1080")
        (kernel,) = report.kernels
        assert (report.verdict, kernel.input, kernel.launches[0].block) == (
            "pass",
            "<TVM module>",
            (512, 1, 1),
        )


def test_a_relax_executable_in_memory():
    executable = tvm.relax.build(launches.model(1), tvm.target.Target("opencl", host="llvm"))
    kernels = scan(executable).kernels
    assert len(kernels) > 5
    assert {launch.kind for kernel in kernels for launch in kernel.launches} == {"constant"}


def test_what_tvm_has_not_built_or_cannot_export():
    with pytest.raises(UsageError, match="IRModule"):
        scan(schedules.module(f=schedules.elementwise()))
    with pytest.raises(InputError, match="give the whole module"):
        scan(schedules.build(schedules.module(f=schedules.elementwise())).imports[0])


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    amd.code_object(folder / "k.hsaco", "gfx908")
    hsaco, fatbin = (
        (folder / "k.hsaco").read_bytes(),
        nvidia.fatbin_of(folder, {"k": 8}, 80, "ptx75"),
    )
    cubin = (folder / "80.cubin").read_bytes()
    library = elf_library(
        folder / "a.so", {"a": fatbin, "b": cubin, "c": amd.bundle({"gfx908": hsaco})}
    )
    zig("ar", "rc", folder / "a.a", folder / "a.o")
    triton = {"k.cubin": cubin, "k.json": '{"name": "k", "num_warps": 4, "shared": 0}'}
    saved = {"m.tvm_meta.json": '{"func_info": {"k": {"arg_types": []}}}', "m.cl": opencl_kernel()}
    built = [path.read_bytes() for path in (library, folder / "a.a")]
    return [
        hsaco,
        fatbin,
        cubin,
        *built,
        zipped(triton),
        tar(triton),
        tar(saved, "w:xz"),
        tar(saved),
    ]


@settings(max_examples=1500)
@given(st.data())
def test_corruption_raises_nothing_but_input_errors(samples, data):
    content = bytearray(data.draw(st.sampled_from(samples)))
    filled = [position for position, value in enumerate(content) if value]
    edits = st.tuples(st.sampled_from(filled), st.binary(min_size=1, max_size=4))
    for position, patch in data.draw(st.lists(edits, min_size=1, max_size=4)):
        content[position : position + len(patch)] = patch
    with suppress(InputError):
        modules = read_inputs([content], Wanted(), Cache(is_enabled=False)).values()
        assert not any(
            isinstance(i, Packed) for module in modules for p in module.programs for i in p.images
        )

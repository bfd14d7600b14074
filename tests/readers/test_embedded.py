import pytest

from kernelcheck import scan
from kernelcheck.readers.nvidia import fatbin
from tests.builders import blobs, nvidia
from tests.builders.binaries import data_object, elf_library, zig
from tests.builders.reports import found, sizes

pytestmark = pytest.mark.slow

APP = """template <int N> __global__ void tiled(float* a) {
  __shared__ float tile[N];
  tile[threadIdx.x] = a[threadIdx.x]; __syncthreads(); a[threadIdx.x] = tile[threadIdx.x ^ 1];
}
int main() { tiled<64><<<1, 64>>>(0); }
"""


@pytest.mark.parametrize(
    "triple",
    ["x86_64-linux-gnu", "armv7-linux-gnueabihf", "x86_64-pc-windows-msvc", "arm64-apple-macos11"],
)
def test_a_fatbin_is_found_in_any_section_of_any_object(tmp_path, triple):
    symbols = {
        "code": nvidia.fatbin_of(tmp_path, {"k": 64}, 75, 86),
        "magic": fatbin.MAGIC + b"x" * 99,
    }
    report = scan(data_object(tmp_path / "a.o", triple, symbols))
    assert [(k.architecture, k.static_shared_bytes) for k in report.kernels] == [
        ("sm_75", 64),
        ("sm_86", 64),
    ]
    assert not report.findings


def test_only_the_image_that_the_driver_would_pick_is_unpacked(tmp_path, monkeypatch):
    code = nvidia.fatbin_of(tmp_path, {"k": 64}, 75, 80, 86, 90, "ptx75")
    unpacked, payload = [], fatbin._payload
    monkeypatch.setattr(
        fatbin, "_payload", lambda e, r: unpacked.append(e.sm_number) or payload(e, r)
    )
    report = scan(elf_library(tmp_path / "a.so", {"code": code}), "rtx-4090")
    assert (unpacked, [kernel.architecture for kernel in report.kernels]) == ([86], ["sm_86"])


@pytest.mark.parametrize(
    ("device", "severities"), [("rtx-4090", []), ("a100", ["warning"]), ("tesla-t4", ["error"])]
)
@pytest.mark.parametrize("is_static", [False, True])
def test_host_code_may_choose_among_fatbins(tmp_path, device, severities, is_static):
    codes = {f"sm{n}": nvidia.fatbin_of(tmp_path, {"k": 64}, n) for n in (80, 86, 89)}
    codes["no_kernels"] = nvidia.fatbin_of(tmp_path, {}, 75)
    path = tmp_path / "library"
    if is_static:
        objects = [
            data_object(tmp_path / f"{n}.o", "x86_64-linux-gnu", {n: codes[n]}) for n in codes
        ]
        zig("ar", "rc", path, *objects)
    else:
        elf_library(path, codes)
    report = scan(path, device)
    assert found(report) == [(severity, "kernel-image") for severity in severities]
    assert all("sm_86, sm_89" in finding.message for finding in report.findings)


def test_a_fatbin_beside_a_tvm_module_does_not_stand_in_for_it(tmp_path):
    own = blobs.code_module(nvidia.fatbin_of(tmp_path, {"k": 64}, 89), ["k"], "cubin")
    symbols = {
        "__tvm_dev_mblob": blobs.layout_b(("cuda", own)),
        "other": nvidia.fatbin_of(tmp_path, {"k": 32}, 80),
    }
    report = scan(elf_library(tmp_path / "a.so", symbols), "a100")
    assert found(report) == [("error", "kernel-image")]
    assert sorted(kernel.static_shared_bytes for kernel in report.kernels) == [32, 64]


def test_a_stripped_tvm_modules_fatbin_is_counted_once(tmp_path):
    own = blobs.code_module(nvidia.fatbin_of(tmp_path, {"k": 64}, 89), ["k"], "cubin")
    report = scan(elf_library(tmp_path / "a.so", {"anonymous": blobs.layout_b(("cuda", own))}))
    assert [len(kernel.launches) for kernel in report.kernels] == [1]


@pytest.mark.parametrize("offset", [20, 100])
def test_a_damaged_fatbin_hides_no_other(tmp_path, offset):
    bad = bytearray(nvidia.fatbin_of(tmp_path, {"lost": 64}, 80))
    bad[offset : offset + 60] = b"\xff" * 60
    symbols = {"bad": bytes(bad), "good": nvidia.fatbin_of(tmp_path, {"k": 64}, 80)}
    report = scan(elf_library(tmp_path / "a.so", symbols), "a100")
    assert (sizes(report), found(report)) == ({"k": 64}, [("unchecked", "unreadable")])


def test_cubins_and_ptx_strings_that_no_fatbin_wraps(tmp_path):
    cubin = nvidia.cubin(tmp_path / "k.cubin", nvidia.ptx({"built": 64}), "sm_80").read_bytes()
    symbols = {
        "cubin": cubin,
        "ptx": nvidia.ptx({"text": 60000}).encode() + b"\0",
        "template": nvidia.ptx({"draft": 8}).replace("[8]", "[%d]").encode() + b"\0",
    }
    report = scan(elf_library(tmp_path / "a.so", symbols), "a100")
    assert sizes(report) == {"built": 64, "text": 60000, "draft": None}
    assert found(report) == [("error", "shared-memory"), ("unchecked", "compilation")]


@nvidia.needs_a_cpp_compiler
@pytest.mark.parametrize(
    ("options", "device", "expected"),
    [
        ([], "rtx-3090", []),
        ([], "h100-sxm", []),
        ([], "tesla-t4", [("error", "kernel-image")]),
        (["-rdc=true"], "rtx-3090", []),
        (["-dc"], "rtx-3090", [("unchecked", "unsupported")]),
    ],
    ids=str,
)
def test_what_nvcc_builds(write, options, device, expected):
    source = write("app.cu", APP)
    output = source.with_suffix(".out")
    nvidia.tool("nvcc", "-arch=sm_86", f"-L{nvidia.LIBRARIES}", *options, source, "-o", output)
    report = scan(output, device)
    assert found(report) == expected
    printed = nvidia.resource_usage(output) if device != "tesla-t4" else {}
    assert sizes(report) == {name: shared for name, (_, _, shared) in printed.items()}

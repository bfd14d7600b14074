import os
import tarfile

import pytest

from kernelcheck import scan
from tests.builders import nvidia, schedules
from tests.builders.binaries import elf_library, zipped
from tests.builders.blobs import cuda_kernel, opencl_kernel
from tests.builders.reports import found, sizes


def test_any_mix_is_scanned_and_the_rest_passed_over(tmp_path, write):
    write("build/a/k.cl", opencl_kernel("a"))
    write("build/b/deep/renamed.dat", nvidia.ptx({"b": 8}))
    write("build/c.whl", zipped({"c.cu": cuda_kernel("c", 2)}))
    write("build/d.fatbin", nvidia.fatbin_of(tmp_path, {"d": 16}, 80))
    write("build/cpu.so", elf_library(tmp_path / "cpu.so", {"x": b"1"}).read_bytes())
    for name, content in {
        "empty": "",
        "a.json": "{",
        "w.bin": b"\0\1",
        ".git/k.cl": opencl_kernel(),
    }.items():
        write(f"build/{name}", content)
    report = scan(tmp_path / "build", "a100")
    assert (report.verdict, sizes(report)) == ("pass", {"a": 400, "b": 8, "c": 8, "d": 16})
    assert str(tmp_path / "build/a/k.cl") in {kernel.input for kernel in report.kernels}


def test_a_file_with_no_kernels_matters_only_if_the_whole_folder_has_none(tmp_path, write):
    write("f/empty.ptx", nvidia.ptx({}))
    report = scan(tmp_path / "f", "a100")
    assert [(f.severity, f.input) for f in report.findings] == [("unchecked", str(tmp_path / "f"))]
    write("f/k.cl", opencl_kernel())
    assert scan(tmp_path / "f", "a100").verdict == "pass"


def test_a_damaged_file_is_unchecked(tmp_path, write):
    write("f/cut.ptx", nvidia.ptx({"lost": 8})[:-20])
    write("f/k.cl", opencl_kernel())
    report = scan(tmp_path / "f", "a100")
    assert (sizes(report), found(report)) == ({"k": 400}, [("unchecked", "unreadable")])


@pytest.mark.skipif(os.name != "posix", reason="links and pipes")
def test_links_are_never_followed(write):
    folder, outside = (
        write("f/k.cl", opencl_kernel()).parent,
        write("o.cl", opencl_kernel("outside")),
    )
    for name, target in {
        "again.cl": "k.cl",
        "loop": ".",
        "self": "self",
        "gone": "/no/such",
    }.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    report = scan(folder, "a100")
    assert (report.verdict, len(report.kernels)) == ("pass", 1)
    (folder / "out.cl").symlink_to(outside)
    report = scan(folder, "a100")
    assert (sizes(report), found(report)) == ({"k": 400}, [("unchecked", "unsupported")])


def test_two_unpacked_models_with_one_kernel_name_keep_their_own_launches(tmp_path, write):
    for model, threads in (("a", 64), ("b", 128)):
        built = schedules.build(schedules.module(f=schedules.elementwise(threads=threads)))
        built.export_library(str(tmp_path / "m.tar"))
        with tarfile.open(tmp_path / "m.tar") as archive:
            for member in archive:
                write(f"f/{model}_{member.name}", archive.extractfile(member).read())
    report = scan(tmp_path / "f", "adreno-650")
    assert [kernel.launches[0].block[0] for kernel in report.kernels] == [64, 128]
    assert report.verdict == "pass"

import subprocess
import sys
from dataclasses import replace

import pytest

from kernelcheck import scan
from kernelcheck.compilers import batch
from kernelcheck.compilers.cuda import nvrtc
from tests.builders import nvidia
from tests.builders.blobs import cuda_kernel, opencl_kernel
from tests.builders.reports import sizes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cache_folder")]


@pytest.fixture
def compiled(monkeypatch):
    """Every job that reaches a compiler."""
    jobs, measure = [], batch.measure
    monkeypatch.setattr(
        batch, "measure", lambda job, session: jobs.append(job) or measure(job, session)
    )
    return jobs


@pytest.mark.parametrize(
    "text",
    [
        cuda_kernel(count=20000) + cuda_kernel("bad", "oops"),
        "__attribute__((reqd_work_group_size(8, 2, 1))) " + opencl_kernel(count=20000),
        nvidia.ptx({"k": 60000}),
    ],
    ids=["cu", "cl", "ptx"],
)
def test_a_second_scan_compiles_nothing_and_says_the_same(compiled, text):
    assert scan(text, "a100") == scan(text, "a100")
    assert len(compiled) == 1


def test_launches_are_remembered_too(story, monkeypatch):
    first = scan(story / "conv.so", "a100")
    monkeypatch.setattr("kernelcheck.readers.launches.attach._find_launches", None)
    assert scan(story / "conv.so", "a100") == first


def test_devices_of_one_architecture_share_a_run(compiled):
    scan(cuda_kernel(), ["rtx-4090", "l4", "a100"])
    assert sorted(job.architecture.number for job in compiled) == [80, 89]


@pytest.mark.parametrize("kernel", [cuda_kernel, opencl_kernel])
@pytest.mark.parametrize("directive", ['#include "outer.h"', '#define H "outer.h"\n#include H'])
def test_a_changed_header_or_macro_is_noticed(write, kernel, directive):
    path = write("src/k", f"{directive}\n" + kernel(count="N * M"))
    write("src/outer.h", '#include "inner.h"\n')

    def size(header, text, factor=1):
        write(header, text)
        return sizes(scan(path, defines={"M": factor}, include_dirs=path.parent.parent))["k"]

    assert size("inner.h", "#define N 2\n") == 8
    assert size("inner.h", "#define N 3\n") == 12
    assert size("inner.h", "#define N 3\n", factor=2) == 24
    assert size("src/inner.h", "#define N 5\n") == 20


def test_another_compiler_version_is_a_miss(compiled, monkeypatch):
    scan(cuda_kernel(), "a100")
    installed = nvrtc.installed
    monkeypatch.setattr(
        nvrtc, "installed", lambda s: [replace(n, version=(99, 1)) for n in installed(s)]
    )
    assert scan(cuda_kernel(), "a100").kernels[0].compiler.startswith("NVRTC 99.1")
    assert len(compiled) == 2


def test_the_cache_can_be_left_alone(run, write, compiled, cache_folder):
    for _ in range(2):
        run("scan", write("k.cl", opencl_kernel()), "--list", "--no-cache")
    assert (len(compiled), cache_folder.exists()) == (2, False)


def test_runs_at_the_same_time_agree(write, compiled):
    for n in range(12):
        folder = write(f"f/{n}.cl", opencl_kernel(f"k{n}", n + 2)).parent
    command = [sys.executable, "-m", "kernelcheck", "scan", folder, "--list"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert len({child.communicate()[0] for child in children}) == 1
    assert (sizes(scan(folder)), compiled) == ({f"k{n}": 4 * n + 8 for n in range(12)}, [])

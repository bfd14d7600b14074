import re

import pytest

import kernelcheck
from kernelcheck.compilers.cuda.loadable import Compiled, toolchains_for
from kernelcheck.compilers.session import Session
from kernelcheck.readers.binary import Region
from kernelcheck.readers.nvidia import fatbin
from kernelcheck.vocabulary.architecture import Architecture
from tests.builders import nvidia, schedules

pytestmark = pytest.mark.slow

ADD = schedules.module(add=schedules.elementwise())


def images(path):
    """By cuobjdump: each cubin's architecture, and each PTX's version and target."""
    data = path.read_bytes()
    assert b"__global__" not in data
    inner = path.with_suffix(".fatbin")
    inner.write_bytes(fatbin.fatbin_at(Region.of(data), data.index(fatbin.MAGIC)).read())
    cubins = re.findall(r"(sm_\w+)\.cubin", nvidia.tool("cuobjdump", "-lelf", inner))
    return cubins, re.findall(
        r"\.version (\S+)\s+\.target (\w+)", nvidia.tool("cuobjdump", "-ptx", inner)
    )


@pytest.mark.parametrize(
    ("devices", "cubins", "ptx"),
    [
        (["jetson-orin-nano,jetpack=6.0"], ["sm_87"], ("8.2", "sm_87")),
        (
            ["jetson-orin-nano,jetpack=6.2", "jetson-agx-thor,jetpack=7.0"],
            ["sm_87", "sm_110"],
            ("8.5", "sm_87"),
        ),
        (
            ["a100,driver=535", "gtx-1080,cuda=12.4", "h200,cuda=13.0"],
            ["sm_61", "sm_80", "sm_90"],
            ("8.2", "sm_61"),
        ),
    ],
)
def test_machine_code_for_each_device_and_ptx_that_every_driver_reads(
    tmp_path, devices, cubins, ptx
):
    kernelcheck.retune(ADD, devices, tmp_path / "m.so")
    assert images(tmp_path / "m.so") == (cubins, [ptx])
    report = kernelcheck.scan(tmp_path / "m.so", devices, strict=True)
    assert (report.verdict, "ptx-version" in report.limits_checked) == ("pass", True)


def test_with_no_driver_named_it_loads_on_the_oldest_of_its_compilers_release(tmp_path):
    kernelcheck.retune(ADD, "tesla-t4", tmp_path / "m.so")
    assert kernelcheck.scan(tmp_path / "m.so", ["tesla-t4", "a100"], cuda="12.0").verdict == "pass"


def test_a_board_that_no_compiler_is_old_enough_for_gets_ptx_and_is_told(tmp_path):
    report = kernelcheck.retune(ADD, "jetson-tx2", tmp_path / "m.so")
    assert images(tmp_path / "m.so") == ([], [("6.5", "sm_62")])
    assert "No JetPack for sm_62 is past CUDA 10.2" in report.notes[-1]
    assert kernelcheck.scan(tmp_path / "m.so", "jetson-tx2", jetpack="4.6").verdict == "pass"


def test_a_named_driver_that_no_compiler_serves_is_refused_with_the_ways(tmp_path):
    with pytest.raises(kernelcheck.UsageError, match=r"CUDA 10\.2.*CUDA_HOME.*--cuda-source.*log"):
        kernelcheck.retune(ADD, "jetson-tx2", tmp_path / "m.so", jetpack="4.6")
    assert not any(tmp_path.iterdir())
    kernelcheck.retune(ADD, "jetson-tx2", tmp_path / "m.so", jetpack="4.6", cuda_source=True)
    assert b"__global__" in (tmp_path / "m.so").read_bytes()


def test_ptx_is_not_given_an_older_version_than_its_instructions_need():
    target, session = Architecture(80), Session()
    toolchain = toolchains_for(target, session)[0]
    text = """.version 8.0
.target sm_80
.address_size 64
.visible .entry k() { .reg .b32 r<2>; bmsk.clamp.b32 r0, r1, r1; ret; }"""
    code = Compiled(target, text, b"")
    assert toolchain.ptx_for(code, "7.6", session).startswith(".version 7.6")
    assert toolchain.ptx_for(code, "7.5", session) is None

import pytest
from tvm import s_tir, te

import kernelcheck
from tests.builders import nvidia, schedules
from tests.builders.blobs import cuda_kernel, opencl_kernel


def judged(path, device, **sizes):
    findings = kernelcheck.scan(path, device, **sizes).findings
    return [(f.severity, f.rule, f.axis, f.used, f.limit) for f in findings]


@pytest.fixture
def cubin(tmp_path):
    def with_directive(directive=""):
        text = nvidia.ptx({"k": 0}).replace(") {", f") {directive} {{")
        return nvidia.cubin(tmp_path / "k.cubin", text, "sm_61")

    return with_directive


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"block": (32, 32), "grid": (2**31 - 1, 65535, 65535)}, []),
        ({"block": (41, 25)}, [("error", "threads-per-block", None, 1025, 1024)]),
        ({"block": (1, 1, 64)}, []),
        ({"block": (1, 1, 65)}, [("error", "block-size", "z", 65, 64)]),
        ({"grid": 2**31}, [("error", "grid-size", "x", 2**31, 2**31 - 1)]),
        ({"grid": (1, 65536)}, [("error", "grid-size", "y", 65536, 65535)]),
        ({"grid": (8, 1, 65536)}, [("error", "grid-size", "z", 65536, 65535)]),
    ],
)
def test_cuda_at_each_limit_and_past_it(cubin, sizes, expected):
    assert judged(cubin(), "gtx-1080", **sizes) == expected


@pytest.mark.parametrize(
    ("device", "block", "expected"),
    [
        ("apple-m1", (16, 16), []),
        (
            "apple-m1",
            (1, 257),
            [
                ("error", "threads-per-block", None, 257, 256),
                ("error", "block-size", "y", 257, 256),
            ],
        ),
        ("gtx-1080", (1024,), []),
        ("gtx-1080", (1, 1, 65), [("error", "block-size", "z", 65, 64)]),
        ("adreno-650", (256,), []),
        ("adreno-650", (257,), [("warning", "threads-per-block", None, 257, 1024)]),
        ("mali-g610", (1024,), [("warning", "threads-per-block", None, 1024, 1024)]),
        ("mali-g610", (41, 25), [("error", "threads-per-block", None, 1025, 1024)]),
    ],
)
def test_opencl_at_each_limit_and_past_it(write, device, block, expected):
    assert (
        judged(write("k.cl", opencl_kernel()), device, block=block, grid=(1, 1, 150000)) == expected
    )


@pytest.mark.parametrize("suffix", [".cubin", ".ptx"])
@pytest.mark.parametrize(
    ("directive", "block", "expected"),
    [
        (".maxntid 32, 4", (128,), []),
        (".maxntid 32, 4", (129,), [("error", "threads-per-block", None, 129, 128)]),
        (".reqntid 32, 4", (32, 4), []),
        (".reqntid 32, 4", (32, 5), [("error", "block-size", "y", 5, 4)]),
        (".reqntid 1, 1, 128", None, [("error", "block-size", "z", 128, 64)]),
    ],
)
def test_a_launch_must_keep_to_the_kernels_own_bounds(cubin, suffix, directive, block, expected):
    assert judged(cubin(directive).with_suffix(suffix), "gtx-1080", block=block) == expected


def test_launch_bounds_in_source(write):
    path = write("k.cu", cuda_kernel().replace("void", "void __launch_bounds__(96)"))
    assert kernelcheck.scan(path, "a100").kernels[0].headroom[0].max_threads_per_block == 96
    assert judged(path, "a100", block=97) == [("error", "threads-per-block", None, 97, 96)]


@pytest.mark.parametrize(
    ("device", "block", "expected"),
    [
        ("gfx1030", None, []),
        ("gfx1030", (32, 31), [("error", "block-size", "y", 31, 32)]),
        ("apple-m1", None, [("error", "threads-per-block", None, 1024, 256)]),
    ],
)
def test_reqd_work_group_size_is_checked_and_raises_amds_limit(write, device, block, expected):
    attribute = "#define N (4 * 8)\n__attribute__((reqd_work_group_size(N, N, 1))) "
    source = attribute.replace("__attribute__", "__kernel __attribute__") + opencl_kernel()[9:]
    assert judged(write("k.cl", source), device, block=block) == expected
    assert judged(write("k.cl", opencl_kernel()), "gfx1030", block=257)[0][3:] == (257, 256)


@pytest.mark.parametrize(
    ("axis", "expected"), [("x", []), ("z", [("warning", "grid-size", "z", None, 65535)])]
)
def test_a_grid_that_follows_a_shape_warns_in_y_and_z(tmp_path, axis, expected):
    values = te.placeholder((te.var("n"),), name="a")
    function = te.create_prim_func(
        [values, te.compute(values.shape, lambda i: values[i], name="b")]
    )
    schedule = s_tir.Schedule(function)
    schedule.bind(schedule.get_loops(schedule.get_sblock("b"))[0], f"blockIdx.{axis}")
    path = tmp_path / "m.so"
    schedules.build(schedules.module(f=schedule.mod["main"]), "cuda").export_library(str(path))
    report = kernelcheck.scan(path, "gtx-1080")
    assert (report.verdict, report.kernels[0].launches[0].kind) == ("pass", "symbolic")
    assert judged(path, "gtx-1080") == expected


def test_a_launch_is_judged_even_when_its_code_cannot_be_measured(tmp_path, use_toolkits):
    module = schedules.module(f=schedules.elementwise(4096, 2048))
    schedules.build(module, "cuda").export_library(str(tmp_path / "m.so"))
    use_toolkits([])
    assert ("error", "threads-per-block", None, 2048, 1024) in judged(tmp_path / "m.so", "a100")


def test_a_missing_limit_is_unchecked(cubin, write):
    profile = write("d.toml", 'format_version = 1\ncuda.architecture = "sm_61"')
    findings = judged(cubin(), profile, block=64, grid=2)
    assert {finding[0] for finding in findings} == {"unchecked"}
    assert {finding[1] for finding in findings} == {
        "threads-per-block",
        "block-size",
        "grid-size",
        "registers",
        "parameter-size",
    }

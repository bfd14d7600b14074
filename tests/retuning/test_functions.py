import pytest
import tvm
from tvm import te

from kernelcheck import RepairError
from kernelcheck.devices.database import find_devices
from kernelcheck.retuning import tiling
from kernelcheck.retuning.exchange import BuildTarget
from kernelcheck.retuning.functions import Repairer
from kernelcheck.vocabulary.modules import Api
from tests.builders import schedules
from tests.builders.schedules import bias_relu, conv, tiled

SPLITS = [(1, 4, 2), (1, 3, 2), (2, 3, 1)]
CASES = {
    "plain": lambda: tiled(conv(), SPLITS, (16, 3, 3)),
    "fused-threads": lambda: tiled(conv(tail=bias_relu), SPLITS, (8, 3, 3), fuse_threads=True),
    "strided-dilated-batch": lambda: tiled(
        conv((2, 16, 25, 25), stride=2, dilation=2), SPLITS, (4, 3, 3)
    ),
    "odd-sizes": lambda: tiled(
        conv((1, 7, 13, 11), (9, 7, 3, 3), padding=(1, 0, 2, 1)), SPLITS, (7, 3, 3)
    ),
    "nhwc": lambda: tiled(conv((1, 12, 12, 16), (3, 3, 16, 6), layout="NHWC"), SPLITS, (3, 3, 16)),
    "depthwise": lambda: tiled(conv(weight=(16, 1, 3, 3), groups=16), SPLITS, (3, 3)),
    "grouped": lambda: tiled(conv(weight=(16, 8, 3, 3), groups=2), SPLITS, (8, 3, 3)),
    "half": lambda: tiled(conv(dtype="float16"), SPLITS, (16, 3, 3)),
    "square-root": lambda: tiled(
        conv(
            tail=lambda o, b: te.compute(
                o.shape, lambda n, f, y, x: o[n, f, y, x] / te.sqrt(b[0, f, 0, 0])
            )
        ),
        SPLITS,
        (8, 3, 3),
    ),
}


@pytest.fixture
def repairer(worker, write):
    def for_limit(shared_bytes, threads=1024):
        profile = f"""format_version = 1
            extends = "adreno-650"
            opencl.shared_bytes_per_block = {shared_bytes}
            opencl.max_threads_per_block = {threads}"""
        return Repairer(
            "ir", BuildTarget(Api.OPENCL), find_devices(write("d.toml", profile)), worker
        )

    return for_limit


def repair(repairer, function):
    original = repairer.build(tvm.ir.save_json(schedules.module(f=function)))
    assert original.findings_of("f")
    return repairer.repair(original, "f")[1]


@pytest.mark.parametrize("case", CASES)
def test_convolutions_of_every_shape_are_repaired_and_proved(repairer, case):
    result = repair(repairer(1024), CASES[case]())
    assert result.after.static_shared_bytes <= 1024 < result.before.static_shared_bytes
    assert [split.factors[1:] for split in result.before.tiling[:3]] == SPLITS
    assert "the original kernel and the plain computation" in result.proof.method
    assert result.proof.largest_error < 1e-5
    assert ("float32 for float16" in result.proof.method) == (case == "half")


@pytest.mark.parametrize(
    "case", ["plain", "strided-dilated-batch", "nhwc", "depthwise", "grouped", "half"]
)
def test_the_formulas_give_what_tvm_generates(repairer, worker, case):
    build = repairer(1 << 20).build(tvm.ir.save_json(schedules.module(f=CASES[case]())))
    recovered = worker.recover(build.ir, "f")
    (kernel,), (call,) = build.report.kernels, build.code.calls
    assert tiling.shared_bytes(recovered.workload, recovered.tiling) == kernel.static_shared_bytes
    assert (tiling.grid(recovered.workload, recovered.tiling), recovered.tiling.block) == (
        call.grid,
        call.block,
    )


def test_a_repair_keeps_within_the_thread_limit(repairer):
    x, y, z = repair(repairer(1024, threads=12), CASES["plain"]()).after.block
    assert 1 < x * y * z <= 12


def test_too_many_threads_alone_are_repaired(repairer):
    result = repair(repairer(32768, threads=32), CASES["plain"]())
    assert [finding.rule for finding in result.findings] == ["threads-per-block"]
    x, y, z = result.after.block
    assert 8 < x * y * z <= 32


def test_an_original_too_large_for_pocl_is_proved_against_the_plain_computation(repairer):
    function = tiled(conv((1, 1024, 12, 12), (8, 1024, 3, 3)), SPLITS, (1024, 3, 3))
    result = repair(repairer(32768), function)
    assert result.before.static_shared_bytes > 512 * 1024
    assert result.proof.method.endswith("against the plain computation on the CPU")


def test_a_function_with_no_reduction_is_refused_with_the_reason(repairer):
    schedule = tvm.s_tir.Schedule(schedules.elementwise(size=4096, threads=256))
    block = schedule.get_sblock("b")
    schedule.compute_at(schedule.cache_read(block, 0, "shared"), schedule.get_loops(block)[0])
    with pytest.raises(RepairError, match="it has 0 reductions"):
        repair(repairer(512), schedule.mod["main"])

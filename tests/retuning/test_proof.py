from dataclasses import replace

import pytest
import tvm
import tvm_ffi

from kernelcheck import RepairError
from kernelcheck.retuning.proof import prove
from tests.builders import schedules
from tests.builders.schedules import conv, tiled

SPLITS = [(1, 4, 2), (1, 3, 2), (2, 3, 1)]


def as_ir(function):
    return tvm.ir.save_json(function.with_attr("global_symbol", "f"))


def cut_short(function, loop_name):
    def shorten(loop):
        if loop.loop_var.name != loop_name:
            return loop
        extent = tvm.tirx.IntImm(loop.extent.ty.dtype, loop.extent.value - 1)
        return tvm.tirx.For(
            loop.loop_var, loop.min, extent, loop.kind, loop.body, loop.thread_binding
        )

    changed = tvm_ffi.structural_map(function, (tvm.tirx.For, shorten))
    assert not tvm_ffi.structural_equal(changed, function)
    return changed


@pytest.fixture(scope="module")
def sound():
    return tiled(conv(), SPLITS, (4, 3, 3))


@pytest.fixture(scope="module")
def recovered(worker, sound):
    return worker.recover(tvm.ir.save_json(schedules.module(f=sound)), "f")


@pytest.mark.parametrize("loop_name", ["rc_0", "yy_0"], ids=["terms-lost", "outputs-unwritten"])
def test_a_wrong_kernel_is_caught(worker, sound, recovered, loop_name):
    with pytest.raises(RepairError, match="disagrees with the plain computation"):
        prove(recovered, as_ir(cut_short(sound, loop_name)), worker)


def test_a_difference_that_unscheduling_hides_is_caught_by_the_original(worker, sound, recovered):
    with_other_loops = replace(recovered, scheduled_ir=as_ir(cut_short(sound, "rc_0")))
    with pytest.raises(RepairError, match="disagrees with the original kernel"):
        prove(with_other_loops, as_ir(sound), worker)

import pytest
import tvm
import tvm_ffi
from tvm import relax

import kernelcheck
from tests.builders import schedules

pytestmark = pytest.mark.slow

OPENCL = tvm.target.Target("opencl", host="llvm")
MODULE = schedules.module(wide=schedules.elementwise(threads=512), fine=schedules.elementwise())


def test_checking_raises_with_the_findings():
    with OPENCL, pytest.raises(kernelcheck.LimitError, match="wide_kernel on apple-m1") as raised:
        tvm.transform.Sequential([kernelcheck.tvm_pass(["gtx-1080", "apple-m1"])])(MODULE)
    assert [f.rule for f in raised.value.findings] == ["threads-per-block", "block-size"]


def test_checking_changes_nothing():
    assert tvm_ffi.structural_equal(kernelcheck.tvm_pass("gtx-1080")(MODULE), MODULE)


def test_checking_cannot_pass_what_has_no_schedule():
    with pytest.raises(kernelcheck.UsageError, match="conv has no GPU schedule"):
        kernelcheck.tvm_pass("gtx-1080")(schedules.module(conv=schedules.conv()))


def test_repairing_inside_tvm_compile():
    builder = relax.BlockBuilder()
    data = relax.Var("gpu_0/data", relax.TensorType((1024,), "float32"))
    with builder.function("main", [data]):
        wide = builder.add_func(MODULE["wide"].without_attr("global_symbol"), "wide")
        builder.emit_func_output(builder.emit(relax.call_tir(wide, [data], data.ty)))
    repairs = []
    fit = kernelcheck.tvm_pass("apple-m1", repair=True, on_repair=repairs.append)
    pipeline = tvm.transform.Sequential([fit, relax.get_pipeline("default_build")])

    built = tvm.compile(builder.get(), OPENCL, relax_pipeline=pipeline)
    assert [repair.function for repair in repairs] == ["wide"]
    assert kernelcheck.scan(built, "apple-m1").verdict == "pass"

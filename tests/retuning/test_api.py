import pytest
import tvm
import tvm_ffi
from tvm import relax

import kernelcheck
from tests.builders import schedules
from tests.builders.schedules import conv, tiled


@pytest.fixture(scope="module")
def overflowing():
    """37,952 B of shared memory."""
    return tiled(
        conv((1, 64, 12, 12), (8, 64, 3, 3)), [(1, 4, 2), (1, 3, 2), (2, 3, 1)], (64, 3, 3)
    )


def test_only_the_function_that_fails_is_changed(write, tmp_path, overflowing):
    module = schedules.module(conv=overflowing, add=schedules.elementwise())
    text = tvm.ir.save_json(module)
    path = write("ir.json", text)
    report = kernelcheck.retune(path, ["gtx-1080", "apple-m1"], tmp_path / "fixed.json")

    assert (report.api, report.unchanged) == ("opencl", ("add",))
    assert [finding.device for finding in report.repairs[0].findings] == ["apple-m1"]
    assert path.read_text() == text
    fixed = tvm.ir.load_json((tmp_path / "fixed.json").read_text())
    assert tvm_ffi.structural_equal(fixed["add"], module["add"])
    schedules.build(fixed).export_library(str(tmp_path / "fixed.so"))
    scanned = kernelcheck.scan(tmp_path / "fixed.so", ["gtx-1080", "apple-m1"])
    assert (scanned.verdict, [k.name for k in scanned.kernels]) == (
        "pass",
        ["add_kernel", "conv_kernel"],
    )


def test_a_scheduled_function_under_relax(write, tmp_path, overflowing):
    builder = relax.BlockBuilder()
    shapes = [[int(size) for size in buffer.shape] for buffer in overflowing.params]
    data, weight, result = (relax.TensorType(shape, "float32") for shape in shapes)
    inputs = [relax.Var("data", data), relax.Var("weight", weight)]
    with builder.function("main", inputs):
        kernel = builder.add_func(overflowing.without_attr("global_symbol"), "conv")
        builder.emit_func_output(builder.emit(relax.call_tir(kernel, inputs, result)))

    path = write("ir.json", tvm.ir.save_json(builder.get()))
    report = kernelcheck.retune(path, "mali-g610", tmp_path / "fixed.so")
    assert [repair.function for repair in report.repairs] == ["conv"]
    assert b"relax.VMExecutable" in (tmp_path / "fixed.so").read_bytes()
    assert kernelcheck.scan(tmp_path / "fixed.so", "mali-g610").verdict == "pass"


def test_an_unscheduled_function_is_named(write, tmp_path):
    with pytest.raises(kernelcheck.InputError, match="main has no GPU schedule"):
        kernelcheck.retune(write("ir.json", tvm.ir.save_json(conv())), "a100", tmp_path / "o.so")


def test_what_cannot_be_measured_is_not_taken_to_fit(write, tmp_path, overflowing, use_toolkits):
    use_toolkits([])
    with pytest.raises(kernelcheck.UsageError, match=r"cannot tell what fits.*kernelcheck\[cuda\]"):
        kernelcheck.retune(
            write("ir.json", tvm.ir.save_json(overflowing)), "a100", tmp_path / "o.so"
        )
    assert not (tmp_path / "o.so").exists()

"""Run a rescheduled function on random inputs, and compare it with two references.

The plain computation, run on the CPU, shares no loop with the new schedule. The original kernel
is run as well, since a mistake in recovering that computation would be in both of the others.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcheck.readers.tvm.device_modules import split_opencl_source
from kernelcheck.retuning.exchange import BuildTarget, Recovered, Tensor
from kernelcheck.retuning.tvm_worker import TvmWorker
from kernelcheck.support.worker import Worker, WorkerError
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.launches import KernelCall
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.repairs import Proof

_Arrays = list[NDArray[Any]]

_DRIVER = "kernelcheck.drivers.opencl"
_TIME_LIMIT_SECONDS = 600

# Summing in another order moves a float32 result by about 1e-6 of the largest output. One term
# lost from a sum of 10,000 moves it by about 1e-3.
_TOLERANCE = 1e-4

# Signed inputs expose the most. A tail such as a variance's square root needs positive ones.
_INPUT_RANGES = ((-1.0, 1.0), (0.1, 1.0))


def prove(recovered: Recovered, repaired_ir: str, tvm: TvmWorker) -> Proof:
    """Raises `RepairError` unless the repaired function gives the same numbers."""
    inputs, reference = _reference(recovered, tvm)
    with Worker() as driver:
        device = driver.call(f"{_DRIVER}:device_name", time_limit_seconds=_TIME_LIMIT_SECONDS)
        repaired = _run_on_device(repaired_ir, inputs, tvm, driver)
        errors = [_compare(recovered, repaired, reference, "the plain computation")]
        references = "the plain computation on the CPU"
        try:
            original = _run_on_device(recovered.scheduled_ir, inputs, tvm, driver)
        except WorkerError as error:
            if recovered.dropped_guards:
                raise RepairError(
                    f"its T.where conditions can only be checked by running it, and it does not "
                    f"run on {device}: {error}"
                ) from error
        else:
            errors.append(_compare(recovered, repaired, original, "the original kernel"))
            references = f"the original kernel and {references}"
    is_widened = _in_float32(recovered.plain_ir) != recovered.plain_ir
    form = "OpenCL form, with float32 for float16," if is_widened else "OpenCL form"
    return Proof(
        method=f"its {form} ran on {device} against {references}", largest_error=max(errors)
    )


def _reference(recovered: Recovered, tvm: TvmWorker) -> tuple[_Arrays, _Arrays]:
    for low, high in _INPUT_RANGES:
        generator = np.random.default_rng(0)
        inputs = [_fill(tensor, generator, low, high) for tensor in recovered.parameters]
        results = tvm.run_on_cpu(_in_float32(recovered.plain_ir), inputs)
        outputs = _outputs(recovered, results)
        # An output that saturates to one value would match almost any kernel.
        if all(np.isfinite(out).all() and (out.size == 1 or np.ptp(out) > 0) for out in outputs):
            return inputs, results
    raise RepairError("random inputs give it no finite, varied output, so no repair can be proved")


def _fill(tensor: Tensor, generator: np.random.Generator, low: float, high: float) -> NDArray[Any]:
    if tensor.dtype == "float16":
        tensor = replace(tensor, dtype="float32")
    if tensor.dtype not in ("float32", "float64", "bool") and "int" not in tensor.dtype:
        raise RepairError(f"it has a {tensor.dtype} tensor, which OpenCL cannot run for the proof")
    if "float" not in tensor.dtype:
        return generator.integers(0 if "uint" in tensor.dtype else -8, 8, tensor.shape).astype(
            tensor.dtype
        )
    if tensor.is_written:
        return np.full(tensor.shape, np.nan, tensor.dtype)  # Shows an element that is left out.
    return generator.uniform(low, high, tensor.shape).astype(tensor.dtype)


def _in_float32(ir: str) -> str:
    """PoCL has no half arithmetic, and a tiling is the same in either type."""
    if '"float16"' not in ir:
        return ir
    document = json.loads(ir)
    for node in document["nodes"]:
        if node["type"] == "ir.PrimType" and node["data"]["dtype"] == "float16":
            node["data"]["dtype"] = "float32"
    return json.dumps(document)


def _run_on_device(ir: str, inputs: _Arrays, tvm: TvmWorker, driver: Worker) -> _Arrays:
    code = tvm.generate(_in_float32(ir), BuildTarget(Api.OPENCL))
    sources = split_opencl_source(code.source)
    calls = []
    for call in code.calls:
        if call.buffers is None or call.grid is None or call.block is None:
            raise WorkerError(f"{call.kernel} is launched with values that are not constants")
        name = call.kernel
        calls.append(KernelCall(name, sources[name], call.buffers, call.grid, call.block))
    arrays = [*inputs, *(np.zeros(tensor.shape, tensor.dtype) for tensor in code.intermediates)]
    run = f"{_DRIVER}:run_kernels"
    return list(driver.call(run, calls, arrays, time_limit_seconds=_TIME_LIMIT_SECONDS))


def _outputs(recovered: Recovered, arrays: Sequence[NDArray[Any]]) -> _Arrays:
    pairs = zip(recovered.parameters, arrays, strict=False)
    return [array.astype(np.float64) for tensor, array in pairs if tensor.is_written]


def _compare(recovered: Recovered, actual: _Arrays, expected: _Arrays, reference: str) -> float:
    pairs = zip(_outputs(recovered, actual), _outputs(recovered, expected), strict=True)
    errors = [np.abs(got - want).max() / (np.abs(want).max() or 1.0) for got, want in pairs]
    largest = float(np.max(errors))
    if not largest <= _TOLERANCE:  # Written so that NaN fails.
        raise RepairError(
            f"the rescheduled kernel disagrees with {reference} (relative error {largest:.2g})"
        )
    return largest

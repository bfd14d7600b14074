"""Run a module's own kernel, to learn what it computes and to judge a replacement by."""

from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np

from kernelcheck.compilers.opencl.outlines import read_outline
from kernelcheck.drivers.access import UnfitError
from kernelcheck.readers.tvm.arguments import Argument
from kernelcheck.retuning.patching.identifying import Computation, identify, possible_roles
from kernelcheck.retuning.patching.products import products_of
from kernelcheck.retuning.patching.texts import in_float32
from kernelcheck.retuning.proof import TOLERANCE
from kernelcheck.retuning.samples import Arrays
from kernelcheck.retuning.workers import Workers
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.errors import RepairError, UsageError, install_command
from kernelcheck.vocabulary.launches import Extent, KernelCall
from kernelcheck.vocabulary.repairs import Proof
from kernelcheck.vocabulary.tails import Outline, Step, parts

_NEEDS_POSITIVES = {"/", "sqrt", "rsqrt", "log", "pow"}
# Sums of about 1 suit most activations. The others are for a clip that is far from that.
_SUM_SIZES = (1.0, 100.0, 0.01, 10_000.0)
_LEAST_VARIED_SHARE = 0.05
_MAX_ELEMENTS = 1 << 28


@dataclass(frozen=True)
class Original:
    name: str
    definition: str
    grid: Extent
    block: Extent
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class Observation:
    """One run of the original, and the workload that explains it."""

    original: Original
    computation: Computation
    inputs: Arrays
    results: Arrays


def observe(original: Original, workers: Workers) -> Observation:
    """Raises `RepairError` if no workload in scope gives its numbers."""
    outline = workers.session.call(f"{read_outline.__module__}:read_outline", original.definition)
    if outline.parameter_count != len(original.arguments):
        raise RepairError("its parameters are not its function's tensors")
    shapes = [each.shape for each in original.arguments]
    if not (roles := possible_roles(shapes, np.dtype(outline.dtype).itemsize)):
        raise RepairError("its shapes are not those of a convolution or a matrix product")
    if (size := max(map(prod, shapes))) * len(shapes) > _MAX_ELEMENTS:
        raise RepairError("its tensors are too large to run it here")
    terms = prod(axis.extent for axis in next(products_of(roles[0].operands)).workload.reduction)
    for sum_size in _SUM_SIZES:
        inputs = _random_inputs(outline, size, (9 * sum_size**2 / terms) ** 0.25)
        results, _ = _run(original, original.definition, inputs, workers)
        output = results[outline.output]
        written = output[~np.isnan(output)]
        if written.size and np.unique(written).size >= _LEAST_VARIED_SHARE * written.size:
            if found := workers.beside_tvm(identify)(outline, roles, inputs, output):
                return Observation(original, found, inputs, results)
            raise RepairError("no convolution or matrix product of its shapes gives its numbers")
    raise RepairError("random inputs give it no varied output, so nothing can be told from it")


def _random_inputs(outline: Outline, size: int, scale: float) -> Arrays:
    generator = np.random.default_rng(0)
    operators = {each.operator for each in parts(outline.tail) if isinstance(each, Step)}
    extra_range = (0.5, 1.5) if operators & _NEEDS_POSITIVES else (-1.0, 1.0)
    arrays = [
        generator.uniform(*(extra_range if n in outline.extras else (-scale, scale)), size)
        for n in range(outline.parameter_count)
    ]
    arrays[outline.output].fill(np.nan)  # What is still NaN afterwards was not written.
    return [each.astype(np.float32) for each in arrays]


def prove(observation: Observation, replacement: str, workers: Workers) -> Proof:
    """The very text that goes into the file is run, with the launch that the host code gives."""
    outline = observation.computation.outline
    results, device = _run(observation.original, replacement, observation.inputs, workers)
    if not all(map(np.array_equal, map(np.isnan, results), map(np.isnan, observation.results))):
        raise RepairError("the new kernel does not write the elements that the original does")
    got, wanted = results[outline.output], observation.results[outline.output]
    error = float(np.nanmax(np.abs(got - wanted)) / (np.nanmax(np.abs(wanted)) or 1.0))
    if not error <= TOLERANCE:
        raise RepairError(
            f"the new kernel disagrees with the original (relative error {error:.2g})"
        )
    in_half = ", with float32 for float16" * ("float16" in (outline.dtype, outline.total_dtype))
    method = f"its source ran on {device} against the module's own kernel{in_half}"
    return Proof(method=method, largest_error=error)


def _run(
    original: Original, definition: str, inputs: Arrays, workers: Workers
) -> tuple[Arrays, str]:
    """With the name of the device."""
    devices = []
    with suppress(WorkerError):
        devices = workers.opencl.devices()
    if not devices:
        raise UsageError(f"repairing a built module needs OpenCL: {install_command('opencl')}")
    buffers = tuple(range(len(inputs)))
    call = KernelCall(original.name, in_float32(definition), buffers, original.grid, original.block)
    for device in devices:
        try:
            return workers.opencl.run(device.number, [call], inputs), device.name
        except UnfitError as error:
            cause = f"{device.name}: {error}"
    raise RepairError(f"no OpenCL device here runs it; on {cause}")

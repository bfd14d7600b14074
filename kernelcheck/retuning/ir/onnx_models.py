"""From an ONNX file to Relax, with errors that name the input or the operator."""

import hashlib
import traceback
import warnings
from collections.abc import Iterator, Mapping

import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from kernelcheck.retuning.exchange import OnnxModel
from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.support.worker import WorkerError, summarise
from kernelcheck.vocabulary.errors import UsageError

_Shapes = Mapping[str, tuple[int, ...]]


def forms_of(source: OnnxModel) -> Iterator[Node]:
    """The usual one first. A database's workloads depend on which its owner tuned.

    With weights as inputs, TVM folds less into constants. Without decomposing, it does not fuse a
    batch norm.
    """
    model = _load(source.path)
    shapes = _input_shapes(model.graph, source.input_shapes)
    for has_weights_as_inputs in (False, True):
        module = _imported(model, shapes, has_weights_as_inputs)
        decomposed = relax.transform.DecomposeOpsForInference()(module.clone())
        yield relax.transform.CanonicalizeBindings()(decomposed)
        yield module


def with_weights_bound(module: Node) -> Node:
    """So that every form takes only the model's own inputs."""
    if "params" not in module["main"].attrs:
        return module
    module, weights = relax.frontend.detach_params(module)
    variables = module["main"].params[int(module["main"].attrs["num_input"]) :]
    values = dict(zip(variables, weights["main"], strict=True))
    return relax.transform.BindParams("main", values)(module)


def digest_of(source: OnnxModel) -> str:
    """With the weights, which may be in other files and too large for one message."""
    model, digest = _load(source.path), hashlib.sha256()
    for tensor in model.graph.initializer:
        digest.update(tensor.SerializeToString())
    model.graph.ClearField("initializer")
    digest.update(model.SerializeToString())
    return digest.hexdigest()


def _load(path: str) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # noqa: BLE001 (protobuf's, the checker's and the system's)
        raise WorkerError(f"ONNX does not load it: {summarise(error)}") from None
    if not model.graph.node or not model.graph.output:
        raise WorkerError("it is truncated or is no ONNX model: it has no operators or no outputs")
    return model


def _input_shapes(graph: onnx.GraphProto, given: _Shapes) -> dict[str, list[int]]:
    weights = {each.name for each in graph.initializer}
    inputs = {each.name: each.type.tensor_type for each in graph.input if each.name not in weights}
    only_name = next(iter(inputs)) if len(inputs) == 1 else ""
    shapes = {name or only_name: list(shape) for name, shape in given.items()}
    for name in shapes.keys() - inputs.keys():
        fault = f"has no input {name!r}" if name else "does not have just one input, so name each"
        raise UsageError(f"the model {fault}; its inputs are {', '.join(map(repr, inputs))}")
    for name, tensor in inputs.items():
        declared = [str(size.dim_value or size.dim_param or "?") for size in tensor.shape.dim]
        has_rank = tensor.HasField("shape")
        if name in shapes and has_rank and len(shapes[name]) != len(declared):
            raise UsageError(f"the input {name!r} has {len(declared)} dimensions, as in {declared}")
        if name not in shapes and not (has_rank and all(d.dim_value > 0 for d in tensor.shape.dim)):
            form = f"{name}={'x'.join(declared) or 'SHAPE'}"
            raise UsageError(f"the model leaves a size open; give --input-shape {form} in numbers")
    return shapes


def _imported(
    model: onnx.ModelProto, shapes: dict[str, list[int]], has_weights_as_inputs: bool
) -> Node:
    try:
        with warnings.catch_warnings(action="ignore"):
            return from_onnx(model, shapes, keep_params_in_input=has_weights_as_inputs)
    except tvm.error.OpNotImplemented as error:
        names = sorted(str(error).rpartition(": ")[2].split(", "))
        raise WorkerError(f"TVM cannot import the operator {', nor '.join(names)}") from None
    except Exception as error:  # noqa: BLE001 (converters raise errors of any kind)
        raise WorkerError(f"TVM cannot import {_culprit(error)}: {summarise(error)}") from None


def _culprit(error: Exception) -> str:
    """TVM only prints the operator that it was converting."""
    found = (frame.f_locals.get("node") for frame, _ in traceback.walk_tb(error.__traceback__))
    nodes = [each for each in found if isinstance(each, onnx.NodeProto)]
    if not nodes:
        return "it"
    return f"the operator {nodes[-1].op_type} that gives {', '.join(map(repr, nodes[-1].output))}"

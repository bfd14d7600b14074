"""From an ONNX file to Relax, with errors that name the input or the operator."""

import hashlib
import re
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence

import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.retuning.worker_messages import OnnxModel
from kernelcheck.support.worker import WorkerError, summarise
from kernelcheck.vocabulary.errors import UsageError

_Shapes = Mapping[str, tuple[int | str, ...]]


def forms_of(source: OnnxModel) -> Iterator[Node]:
    """The usual one first. A database's workloads depend on which its owner tuned.

    With weights as inputs, TVM folds less into constants. Without decomposing, it does not fuse a
    batch norm.
    """
    model = _load(source.path)
    _set_input_shapes(model.graph, source.input_shapes)
    for has_weights_as_inputs in (False, True):
        module = _imported(model, has_weights_as_inputs)
        yield _decomposed(module)
        yield module


def _decomposed(module: Node) -> Node:
    decomposed = relax.transform.DecomposeOpsForInference()(module.clone())
    return relax.transform.CanonicalizeBindings()(decomposed)


def operators_of(source: OnnxModel) -> list[str]:
    """In words, and in an order in which each needs only those before it."""
    return [*map(_describe, _load(source.path).graph.node)]


def start_of(source: OnnxModel, operator_count: int) -> Node:
    """Its first operators. Whatever the others would have read is an output, and so is built."""
    model = _load(source.path)
    graph = model.graph
    _set_input_shapes(graph, source.input_shapes)
    wanted = {name for node in graph.node[operator_count:] for name in node.input}
    wanted |= {each.name for each in graph.output}
    del graph.node[operator_count:], graph.output[:]
    for name in (name for node in graph.node for name in node.output if name and name in wanted):
        graph.output.add(name=name)
    return _decomposed(_imported(model, has_weights_as_inputs=False))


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


def _set_input_shapes(graph: onnx.GraphProto, given: _Shapes) -> None:
    weights = {each.name for each in graph.initializer}
    inputs = {each.name: each.type.tensor_type for each in graph.input if each.name not in weights}
    only_name = next(iter(inputs)) if len(inputs) == 1 else ""
    shapes = {name or only_name: list(shape) for name, shape in given.items()}
    for name in shapes.keys() - inputs.keys():
        fault = f"has no input {name!r}" if name else "does not have just one input, so name each"
        raise UsageError(f"the model {fault}; its inputs are {', '.join(map(repr, inputs))}")
    for number, (name, tensor) in enumerate(inputs.items()):
        declared = [str(size.dim_value or size.dim_param or "?") for size in tensor.shape.dim]
        has_rank = tensor.HasField("shape")
        if name in shapes and has_rank and len(shapes[name]) != len(declared):
            raise UsageError(f"the input {name!r} has {len(declared)} dimensions, as in {declared}")
        if name not in shapes and not has_rank:
            raise UsageError(f"the model gives {name!r} no shape; give --input-shape {name}=SHAPE")
        _set_shape(tensor, shapes.get(name) or [*map(_size_of, tensor.shape.dim)], f"open{number}")


def _size_of(dimension: onnx.TensorShapeProto.Dimension) -> int | str:
    return dimension.dim_value if dimension.dim_value > 0 else dimension.dim_param or "?"


def _set_shape(tensor: onnx.TypeProto.Tensor, shape: Sequence[int | str], stem: str) -> None:
    """Open sizes of one name are equal. A name reaches the kernels, so it is made fit for C."""
    del tensor.shape.dim[:]
    for axis, size in enumerate(shape):
        if isinstance(size, int):
            tensor.shape.dim.add(dim_value=size)
        else:
            name = f"{stem}_{axis}" if size == "?" else re.sub(r"\W", "_", size, flags=re.ASCII)
            tensor.shape.dim.add(dim_param=f"size_{name}")


def _imported(model: onnx.ModelProto, has_weights_as_inputs: bool) -> Node:
    try:
        with warnings.catch_warnings(action="ignore"):
            return from_onnx(model, keep_params_in_input=has_weights_as_inputs)
    except tvm.error.OpNotImplemented as error:
        names = sorted(str(error).rpartition(": ")[2].split(", "))
        raise WorkerError(f"TVM cannot import the operator {', nor '.join(names)}") from None
    except Exception as error:  # noqa: BLE001 (converters raise errors of any kind)
        cause = f"{summarise(error)}{_hint_on_open_sizes(model.graph)}"
        raise WorkerError(f"TVM cannot import {_culprit(error)}: {cause}") from None


def _hint_on_open_sizes(graph: onnx.GraphProto) -> str:
    sizes = (size for each in graph.input for size in each.type.tensor_type.shape.dim)
    is_open = any(size.dim_param for size in sizes)
    return "; a size is open, and it may need one that --input-shape fixes" * is_open


def _culprit(error: Exception) -> str:
    """TVM only prints the operator that it was converting."""
    found = (frame.f_locals.get("node") for frame, _ in traceback.walk_tb(error.__traceback__))
    nodes = [each for each in found if isinstance(each, onnx.NodeProto)]
    return _describe(nodes[-1]) if nodes else "it"


def _describe(node: onnx.NodeProto) -> str:
    return f"the operator {node.op_type} that gives {', '.join(map(repr, node.output))}"

"""The payloads that hold no kernels: executors, weights and calls into other libraries.

Before TVM 0.22 a payload has no length, so each must be walked to find what follows it.
"""

from collections.abc import Callable, Iterator
from functools import partial

from kernelcheck.readers import unread_parts
from kernelcheck.readers.binary import Cursor, DamagedError
from kernelcheck.vocabulary.modules import Module

_TENSOR_MAGIC = 0xDD5E40F096B4A13F

_Field = Callable[[Cursor], object]


def _skip_tensor(cursor: Cursor) -> None:
    if cursor.u64() != _TENSOR_MAGIC:
        raise DamagedError("a weight tensor has the wrong magic number")
    cursor.take(16)  # Reserved, device type and device number.
    dimension_count = cursor.u32()
    cursor.take(4 + 8 * dimension_count)  # Element type and shape.
    cursor.string()  # The stored length, since packed types make the shape no guide to it.


def _vector_of(field: _Field) -> _Field:
    return partial(Cursor.vector, read_item=field)


_STRING: _Field = Cursor.string
_STRINGS = _vector_of(_STRING)
_TENSORS = _vector_of(_skip_tensor)


def _skip_parameters(cursor: Cursor) -> None:
    count = cursor.u64()
    _STRINGS(cursor)
    for _ in range(count):
        _skip_tensor(cursor)


_GRAPH_FACTORY = (_STRING, _skip_parameters, _STRING)
_CONSTANTS = (_STRINGS, _TENSORS, _STRINGS, _vector_of(_STRINGS))
_JSON_RUNTIME = (_STRING, _STRING, _STRINGS)

_FORMS: dict[str, list[tuple[_Field, ...]]] = {
    "GraphRuntimeFactory": [_GRAPH_FACTORY],
    "GraphExecutorFactory": [_GRAPH_FACTORY],
    "AotExecutorFactory": [(_skip_parameters, _STRING)],
    "metadata_module": [()],
    "metadata": [_CONSTANTS],
    "const_loader": [_CONSTANTS],
    "VMExecutable": [(_STRING,)],
    "relax.Executable": [(_STRING,)],
    "relax.VMExecutable": [(_STRING,)],
    "static_library": [(_STRING, _STRINGS)],
    "c": [(_STRING, _STRING, _STRINGS, _STRINGS)],
    "coreml": [(_STRING,) * 2],
    "torch": [(_STRING,) * 2],
    "VitisAIRuntime": [(_STRING, _STRING, _STRING, _STRINGS)],
    "mrvl_sim": [(_STRING,) * 2, (_STRING,) * 3],
    **{
        kind: [_JSON_RUNTIME]
        for kind in (
            *("dnnl_json", "arm_compute_lib", "bnns_json", "example_npu_json", "nnapi", "clml"),
            *("tensorrt", "msc_tensorrt", "cublas_json", "cudnn_json", "hipblas_json"),
        )
    },
}

_GPU_LIBRARIES = {
    "tensorrt": "TensorRT",
    "msc_tensorrt": "TensorRT",
    "cublas_json": "cuBLAS",
    "cudnn_json": "cuDNN",
    "hipblas_json": "hipBLAS",
    "clml": "Qualcomm's CLML",
    "nnapi": "Android's NNAPI",
    "coreml": "Core ML",
    "torch": "PyTorch",
}


def possible_ends(kind: str, start: Cursor) -> Iterator[Cursor]:
    """Where the payload may end. Most kinds that vendors add are JSON runtimes, so try that."""
    for fields in _FORMS.get(kind, [_JSON_RUNTIME]):
        cursor = start.copy()
        try:
            for skip in fields:
                skip(cursor)
        except DamagedError:
            continue
        yield cursor


def to_module(kind: str) -> Module:
    if kind in _GPU_LIBRARIES:
        return unread_parts.unsupported(
            f"it hands work to {_GPU_LIBRARIES[kind]}, whose kernels are not in this file",
            "check that the target's version of that library supports the device",
        )
    if kind not in _FORMS:
        return unread_parts.unsupported(
            f"it holds a TVM module of the unknown kind {kind!r}, which may run GPU code",
            "test that part on the device",
        )
    return Module()

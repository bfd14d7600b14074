"""From an ONNX model to a module that scans clean, for a device that TVM's own schedules overflow.

python examples/retune_onnx.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from commands import run_steps
from onnx import helper, numpy_helper

PROFILE = """format_version = 1
extends = "adreno-650"

[opencl]
shared_bytes_per_block = 4096
max_threads_per_block = 32
"""
STEPS = (
    ("retune net.onnx --input-shape image=1x3x32x32 --device small.toml --output net.so", 0),
    ("scan net.so --device small.toml", 0),
)


def small_network() -> onnx.ModelProto:
    """Its batch is left open, and its names have slashes, as exporters' often do."""
    random = np.random.default_rng(0)
    shapes = {
        "stem/w": (16, 3, 3, 3),
        "stem/b": (16,),
        **dict.fromkeys(("norm/scale", "norm/shift", "norm/mean"), (16,)),
        "depthwise/w": (16, 1, 3, 3),
        "dense/w": (10, 16 * 8 * 8),
    }
    weights = {name: random.normal(0, 0.2, shape) for name, shape in shapes.items()}
    weights["norm/variance"] = random.uniform(0.5, 2, 16)
    norm = [f"norm/{name}" for name in ("scale", "shift", "mean", "variance")]
    node, pads = helper.make_node, [1, 1, 1, 1]
    nodes = [
        node("Conv", ["image", "stem/w", "stem/b"], ["gpu_0/stem"], pads=pads, strides=[2, 2]),
        node("BatchNormalization", ["gpu_0/stem", *norm], ["gpu_0/norm"]),
        node("Relu", ["gpu_0/norm"], ["gpu_0/relu"]),
        node("Conv", ["gpu_0/relu", "depthwise/w"], ["gpu_0/depthwise"], pads=pads, group=16),
        node("Add", ["gpu_0/depthwise", "gpu_0/relu"], ["gpu_0/sum"]),
        node("MaxPool", ["gpu_0/sum"], ["gpu_0/pool"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["gpu_0/pool"], ["gpu_0/flat"]),
        node("Gemm", ["gpu_0/flat", "dense/w"], ["gpu_0/dense"], transB=1),
        node("Softmax", ["gpu_0/dense"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["N", 3, 32, 32])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["N", 10])],
        [numpy_helper.from_array(each.astype("float32"), name) for name, each in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(small_network(), folder / "net.onnx")
    (folder / "small.toml").write_text(PROFILE)
    run_steps(STEPS, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/onnx"))

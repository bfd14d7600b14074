"""Small random ONNX models, of the operators that common vision networks use."""

import os
from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper

BODIES = ("resize", "concat", "max pool", "average pool", "depthwise", "transposed", "shuffle")
HEADS = ("top-k", "cumsum", "softmax", "global pool", "argmax")
COUNT = int(os.environ.get("KERNELCHECK_TEST_SEEDS", len(BODIES)))


def image_shape(seed):
    random = Random(seed)
    return random.choice((1, 2)), 3, random.choice((8, 10, 12)), random.choice((8, 12, 18))


class _Graph:
    def __init__(self, seed):
        self.nodes, self.weights, self.random = [], [], np.random.default_rng(seed)

    def add(self, operator, *inputs, outputs=1, **attributes):
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"{operator}:{len(self.nodes)}/{n}" for n in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0]

    def _constant(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape):
        return self.random.normal(0, 0.3, shape).astype("float32")


def _body(graph, kind, x):
    add, window = graph.add, {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    match kind:
        case "resize":
            mode = graph.random.choice(["nearest", "linear"])
            return add("Resize", x, "", np.float32([1, 1, 2, 2]), mode=str(mode))
        case "concat":
            return add(
                "Conv", add("Concat", x, add("Sigmoid", x), axis=1), graph.weight(8, 16, 1, 1)
            )
        case "max pool":
            return add("MaxPool", x, **window)
        case "average pool":
            return add("AveragePool", x, **window)
        case "depthwise":
            return add("HardSwish", add("Conv", x, graph.weight(8, 1, 3, 3), group=8, **window))
        case "transposed":
            return add("ConvTranspose", x, graph.weight(8, 8, 2, 2), strides=[2, 2])
    return add("Transpose", x, perm=[0, 1, 3, 2])


def _head(graph, kind, x):
    add = graph.add
    match kind:
        case "top-k":
            return add("TopK", add("Flatten", x), np.int64([5]), outputs=2)
        case "cumsum":
            return add("CumSum", add("Flatten", x), np.int64(1))
        case "softmax":
            return add("Softmax", x, axis=1)
        case "argmax":
            return add("Cast", add("ArgMax", x, axis=1), to=onnx.TensorProto.FLOAT)
    pooled = add("Flatten", add("GlobalAveragePool", x))
    return add("Gemm", pooled, graph.weight(10, 8), transB=1)


def random_network(seed):
    """The first seeds have every operator between them. One in three has an open batch."""
    graph = _Graph(seed)
    x = graph.add("Conv", "image", graph.weight(8, 3, 3, 3), graph.weight(8), pads=[1] * 4)
    for kind in (BODIES[seed % len(BODIES)], Random(seed).choice(BODIES)):
        x = _body(graph, kind, x)
    output = _head(graph, HEADS[seed % len(HEADS)], x)
    batch, *sizes = image_shape(seed)
    shapes = {"image": ["batch" if seed % 3 == 2 else batch, *sizes], output: None}
    image, result = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    made = helper.make_graph(graph.nodes, "random", [image], [result], graph.weights)
    return helper.make_model(made, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

"""Build ResNet-50 with TVM, as a library that holds its kernels as CUDA source.

    python benchmarks/resnet50.py FOLDER

Writes resnet50.so and resnet50.cu. The weights are inputs, and batch norm is a scale and a shift.
"""

import os
import sys
from pathlib import Path

os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"  # Keep the source even where there is a driver.

import tvm
from tvm import relax
from tvm.relax.frontend import nn

STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # Width, blocks, first stride.


class NormedConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        self.conv = nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias=False)
        self.scale = nn.Parameter((outputs, 1, 1))
        self.shift = nn.Parameter((outputs, 1, 1))

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        return self.conv(x) * self.scale + self.shift


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        self.narrow = NormedConv(inputs, width, 1)
        self.middle = NormedConv(width, width, 3, stride)
        self.widen = NormedConv(width, 4 * width, 1)
        self.shortcut = None if inputs == 4 * width else NormedConv(inputs, 4 * width, 1, stride)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        y = self.widen(nn.relu(self.middle(nn.relu(self.narrow(x)))))
        return nn.relu(y + (self.shortcut(x) if self.shortcut else x))


class ResNet50(nn.Module):
    def __init__(self) -> None:
        self.stem = NormedConv(3, 64, 7, 2)
        blocks, inputs = [], 64
        for width, count, stride in STAGES:
            for index in range(count):
                blocks.append(Bottleneck(inputs, width, 1 if index else stride))
                inputs = 4 * width
        self.blocks = nn.ModuleList(blocks)
        self.classifier = nn.Linear(inputs, 1000)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        stem = nn.relu(self.stem(x))._expr
        x = nn.wrap_nested(relax.op.nn.max_pool2d(stem, 3, 2, padding=1), "pool")
        for block in self.blocks:
            x = block(x)
        return self.classifier(nn.wrap_nested(relax.op.mean(x._expr, [2, 3]), "mean"))


def device_sources(module: tvm.runtime.Module) -> list[str]:
    own = [module.inspect_source()] if module.kind == "cuda" else []
    return own + [source for each in module.imports for source in device_sources(each)]


def main(folder: Path) -> None:
    image = nn.spec.Tensor((1, 3, 224, 224), "float32")
    model, _ = ResNet50().export_tvm({"forward": {"x": image}})
    target = tvm.target.Target("nvidia/geforce-rtx-3090", host="llvm")
    executable = relax.build(model, target, relax_pipeline=relax.get_default_pipeline(target))
    executable.export_library(str(folder / "resnet50.so"))
    (source,) = device_sources(executable.mod)
    (folder / "resnet50.cu").write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

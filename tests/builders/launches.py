"""Modules whose launches are hard to read, and TVM's own record of those launches."""

import random
from collections import defaultdict

import tvm
import tvm_ffi
from tvm import relax, s_tir, te, tirx
from tvm.s_tir import dlight

from kernelcheck.readers.inputs import read_module
from kernelcheck.vocabulary.launches import Unfixed
from tests.builders import schedules

AXES = [f"{kind}.{axis}" for kind in ("blockIdx", "threadIdx") for axis in "xyz"]
TAGS = [*AXES, "tirx.use_dyn_shared_memory"]


def random_function(generator, dynamic_shared):
    """One to three kernels, with their axes bound in any order and some sizes symbolic."""
    rows = te.var("n", generator.choice(["int32", "int64"])) if generator.random() < 0.4 else None
    sizes = [generator.choice(choices) for choices in ([1, 7, 64], [2, 300], [5, 4097, 70000])]
    generator.shuffle(sizes)
    shape = [rows if rows is not None else sizes[0], *sizes[1:]]
    tensors = [te.placeholder(shape, name="a")]
    for number in range(generator.randint(1, 3)):
        tensors.append(te.compute(shape, lambda *i: tensors[-1](*i) * 2, name=f"s{number}"))
    schedule = s_tir.Schedule(te.create_prim_func([tensors[0], tensors[-1]]))
    for number in range(len(tensors) - 1):
        block = schedule.get_sblock(f"s{number}")
        splits = [
            schedule.split(loop, [None, generator.choice([1, 2, 3, 8, 16])])
            for loop in schedule.get_loops(block)
        ]
        outer, inner = zip(*splits, strict=True)
        schedule.reorder(*outer, *inner)
        for loops, tags in ((outer, AXES[:3]), (inner, AXES[3:])):
            for loop, tag in zip(loops, generator.sample(tags, 3), strict=True):
                schedule.bind(loop, tag)
        if dynamic_shared and generator.random() < 0.4:
            schedule.compute_at(schedule.cache_read(block, 0, "shared.dyn"), outer[-1])
    return schedule.mod["main"]


def random_module(seed, dynamic_shared=True, count=10):
    generator = random.Random(seed)
    return schedules.module(
        **{f"f{n}": random_function(generator, dynamic_shared) for n in range(count)}
    )


def model(batch):
    """A small residual network, scheduled as TVM would by default."""
    builder = relax.BlockBuilder()
    shapes = [(batch, 3, 32, 32), (16, 3, 3, 3), (16, 16, 3, 3), (32, 16, 1, 1), (32, 10)]
    inputs = [
        relax.Var(f"p{n}", relax.TensorType(shape, "float32")) for n, shape in enumerate(shapes)
    ]
    image, first, second, third, dense = inputs
    nn = relax.op.nn
    with builder.function("main", inputs):
        with builder.dataflow():
            stem = builder.emit(nn.max_pool2d(nn.relu(nn.conv2d(image, first, padding=1)), 2, 2))
            branch = nn.relu(relax.op.add(nn.conv2d(stem, second, padding=1), stem))
            pooled = relax.op.mean(nn.conv2d(branch, third, strides=2), axis=[2, 3])
            output = builder.emit_output(nn.softmax(relax.op.matmul(pooled, dense)))
        builder.emit_func_output(output)
    gpu = dlight.gpu
    with tvm.target.Target({"kind": "cuda", "arch": "sm_61", "max_shared_memory_per_block": 49152}):
        fused = relax.get_pipeline("zero")(builder.get())
        return dlight.ApplyDefaultSchedule(gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback())(
            fused
        )


def _expected(size):
    if not isinstance(size, int | tirx.IntImm):
        return Unfixed.SYMBOLIC
    # For some symbolic shapes TVM itself asks for -8 bytes, which is no size at all.
    return int(size) if int(size) >= 0 else Unfixed.UNKNOWN


def build_and_record(module, kind, host):
    """The built module, and each kernel's launches as they stood in TVM's lowered IR."""
    launches = defaultdict(set)

    def record(call):
        if isinstance(call.attrs, tirx.CallFFIKernelAttr):
            tags = [str(tag) for tag in call.attrs.launch_params]
            given = dict(zip(tags, list(call.args)[-len(tags) :], strict=True))
            sizes = (given.get(tag, int(tag in AXES)) for tag in TAGS)
            launches[call.args[0].value].add(tuple(map(_expected, sizes)))

    @tvm.instrument.pass_instrument
    class Recorder:
        def run_before_pass(self, lowered, info):
            if info.name.endswith("MakePackedAPI"):
                tvm_ffi.structural_walk(list(lowered.functions.values()), (tvm.ir.Call, record))

    target = tvm.target.Target(
        {"kind": kind, "arch": "sm_61"} if kind == "cuda" else kind, host=host
    )
    with tvm.transform.PassContext(instruments=[Recorder()]):
        built = tvm.compile(module, target, relax_pipeline="default_build").mod
    assert launches
    return built, dict(launches)


def recovered(path):
    kernels = (kernel for program in read_module(path).programs for kernel in program.kernels)
    return {kernel.name: {launch.sizes for launch in kernel.launches} for kernel in kernels}

"""Random convolutions with random failing tilings. KERNELCHECK_TEST_SEEDS asks for more of them."""

import os
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
import tvm

import kernelcheck
from kernelcheck.retuning.ir.convolution import plain_convolution
from tests.builders import schedules
from tests.builders.convolutions import KINDS, by_numpy, random_convolution

pytestmark = pytest.mark.slow

FORMS = list(product(KINDS, (2, 1, 3), (False, True)))
SEEDS = range(int(os.environ.get("KERNELCHECK_TEST_SEEDS", "12")))


def convolution_of(seed):
    # 7 has no factor in common with the number of forms, so all of them come round.
    return random_convolution(Random(seed), *FORMS[seed * 7 % len(FORMS)])


def random_tiling(function, random):
    blocks = schedules.blocks_of(function)
    axes = next(block.iter_vars for block in blocks if block.init is not None)
    rank = len(function.params[-1].shape)
    splits = [
        (random.choice((1, 2)), random.randint(2, 4), random.choice((1, 2)))
        for _ in range(rank - 1)
    ]
    steps = [random.randint(1, int(axis.dom.extent)) for axis in axes[rank:]]
    try:
        tiled = schedules.tiled(function, splits, steps, fuse_threads=random.random() < 0.3)
        schedules.build(schedules.module(f=tiled))
    except tvm.error.InternalError:  # TVM cannot lower some tiles that straddle groups.
        return random_tiling(function, random)
    return tiled


def inputs_of(function):
    generator = np.random.default_rng(1)
    shapes = [tuple(map(int, buffer.shape)) for buffer in function.params]
    lowest = [0.5 if buffer.name == "variance" else -1 for buffer in function.params]
    return [
        generator.uniform(low, 1, s).astype("float32")
        for low, s in zip(lowest, shapes, strict=True)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_it_ends_in_a_kernel_that_scans_clean_and_matches_numpy(seed, small_device, run_on_pocl):
    convolution, random = convolution_of(seed), Random(seed)
    failing = schedules.module(f=random_tiling(plain_convolution(convolution), random))
    api = random.choice(("opencl", "opencl", "cuda"))
    (kernel,) = kernelcheck.scan(schedules.build(failing, api), "sm_61").kernels
    threads = int(np.prod(kernel.launches[0].block))
    too_little = int(kernel.static_shared_bytes * random.uniform(0.2, 0.9))
    devices = random.choice(
        [
            [small_device(too_little, api=api)],
            [small_device(threads=threads - 1, api=api)],
            [small_device(too_little, api=api), small_device(threads=threads // 2, api=api)],
        ]
    )

    report = kernelcheck.retune(failing, devices, api=api, seed=seed)
    assert [repair.strategy for repair in report.repairs] == ["tiled"]
    fixed = tvm.ir.load_json(report.ir)
    assert kernelcheck.scan(schedules.build(fixed, api), devices).verdict == "pass"
    arrays = inputs_of(fixed["f"])
    expected = by_numpy(convolution, *arrays[:-1])
    np.testing.assert_allclose(run_on_pocl(fixed["f"], arrays)[-1], expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(len(FORMS)))
def test_shapes_become_the_convolution_that_numpy_computes(seed, workers):
    convolution = replace(convolution_of(seed), dtype="float32")
    function = plain_convolution(convolution)
    arrays = inputs_of(function)
    result = workers.tvm.run_on_cpu(tvm.ir.save_json(function), arrays)[-1]
    np.testing.assert_allclose(result, by_numpy(convolution, *arrays[:-1]), atol=1e-4)

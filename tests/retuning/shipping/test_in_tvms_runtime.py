"""Whole modules, loaded and called by the examples in `examples/deploy`."""

import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import retune_onnx

import kernelcheck
from tests.builders import networks, nvidia, oclgrind, runtimes, schedules

pytestmark = pytest.mark.slow

ADRENO_650, SMALL = (32768, 1024), (1024, 32)
WITH_THE_BACK_END = """import ctypes, runpy, sys, tvm
ctypes.CDLL(sys.argv.pop(1))
runpy.run_path(sys.argv.pop(1))"""


@pytest.fixture(scope="module")
def back_end():
    if "KERNELCHECK_TEST_TVM_OPENCL" not in os.environ:
        pytest.skip("KERNELCHECK_TEST_TVM_OPENCL does not name a libtvm_runtime_opencl.so")
    return os.environ["KERNELCHECK_TEST_TVM_OPENCL"]


@pytest.fixture
def network(write):
    return write("net.onnx", retune_onnx.small_network().SerializeToString())


def call(command, folder, image, environment=None):
    image.tofile(folder / "input.bin")
    arguments = [*command, "input.bin", "output.bin", *map(str, image.shape)]
    return subprocess.run(
        arguments, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


def check(command, network, limits, shape=(2, 3, 32, 32)):
    image = np.random.default_rng(0).normal(size=shape).astype("float32")
    folder = network.parent
    done = call([*command, "opencl"], folder, image, oclgrind.environment(folder, *limits))
    assert done.returncode == 0, done.stderr
    (expected,) = onnxruntime.InferenceSession(network).run(None, {"image": image})
    actual = np.fromfile(folder / "output.bin", "float32")
    np.testing.assert_allclose(actual, expected.ravel(), rtol=1e-3, atol=1e-5)


def in_python(back_end, library):
    return [
        sys.executable,
        "-c",
        WITH_THE_BACK_END,
        back_end,
        runtimes.EXAMPLES / "run.py",
        library,
    ]


def test_an_open_batch_under_an_adrenos_limits_from_python(back_end, network, tmp_path):
    kernelcheck.retune(network, "adreno-650", tmp_path / "net.so", host="x86_64")
    for batch in (1, 2):
        check(in_python(back_end, tmp_path / "net.so"), network, ADRENO_650, (batch, 3, 32, 32))


def test_a_smaller_device_refuses_that_and_runs_its_own_from_cpp(
    back_end, network, small_device, tmp_path
):
    program = runtimes.build_example(tmp_path / "run", back_end)
    options = {"host": "x86_64", "input_shapes": {"image": (2, 3, 32, 32)}}
    kernelcheck.retune(network, "adreno-650", tmp_path / "large.so", **options)
    check([program, "./large.so"], network, ADRENO_650)
    with pytest.raises(AssertionError, match=r"CL_INVALID_WORK_|CL_OUT_OF_RESOURCES"):
        check([program, "./large.so"], network, SMALL)
    assert kernelcheck.retune(network, small_device(*SMALL), tmp_path / "net.so", **options).repairs
    check([program, "./net.so"], network, SMALL)


def test_two_static_archives_in_one_program(back_end, network, write, tmp_path):
    other = write("other.onnx", networks.random_network(0).SerializeToString())
    archives = [tmp_path / "libnet.a", tmp_path / "libother.a"]
    for model, archive in zip((network, other), archives, strict=True):
        kernelcheck.retune(model, "adreno-650", archive, host="x86_64")
    program = runtimes.build_example(tmp_path / "run", back_end, archives)
    check([program, "net_"], network, ADRENO_650)
    check([program, "other_"], other, ADRENO_650, networks.image_shape(0))


@pytest.mark.parametrize("seed", range(networks.COUNT))
def test_the_operators_of_vision_networks(back_end, write, small_device, tmp_path, seed):
    model = write("net.onnx", networks.random_network(seed).SerializeToString())
    kernelcheck.retune(model, small_device(2048, 256), tmp_path / "net.so", host="x86_64")
    check(in_python(back_end, tmp_path / "net.so"), model, (2048, 256), networks.image_shape(seed))


def test_a_patched_library(back_end, small_device, tmp_path):
    function = schedules.tiled(schedules.conv(), [(1, 4, 2), (1, 3, 2), (1, 6, 1)], (16, 3, 3))
    schedules.build(schedules.module(conv=function)).export_library(str(tmp_path / "before.so"))
    kernelcheck.retune(tmp_path / "before.so", small_device(4096), tmp_path / "after.so")
    script = """import ctypes, sys, numpy as np, tvm
ctypes.CDLL(sys.argv[1])
shapes = (1, 16, 12, 12), (8, 16, 3, 3), (1, 8, 12, 12)
tensors = [tvm.runtime.tensor(np.ones(each, "float32"), tvm.opencl()) for each in shapes]
tvm.runtime.load_module(sys.argv[2])["conv"](*tensors)
print(*np.unique(tensors[2].numpy()))"""
    before, after = (
        subprocess.run(
            [sys.executable, "-c", script, back_end, tmp_path / name],
            env=oclgrind.environment(tmp_path, 4096, 1024),
            capture_output=True,
            text=True,
            check=False,
        )
        for name in ("before.so", "after.so")
    )
    assert "CL_OUT_OF_RESOURCES" in before.stderr
    assert after.stdout.split() == ["64.0", "96.0", "144.0"]  # A corner, an edge, the inside.


def test_cpp_loads_compiled_cuda_and_makes_the_launches_that_a_scan_reads(
    network, tmp_path, monkeypatch
):
    """TVM's own CUDA back end, over a stand-in for the driver. No kernel runs."""
    options = {"input_shapes": {"image": (1, 3, 32, 32)}}
    kernelcheck.retune(network, "rtx-4090", tmp_path / "source.so", cuda_source=True, **options)
    kernelcheck.retune(network, "rtx-4090", tmp_path / "net.so", **options)
    kernelcheck.retune(network, "rtx-4090", tmp_path / "libnet.a", **options)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(runtimes.stand_in_for_cuda(tmp_path)))
    dynamic = runtimes.build_example(tmp_path / "run", runtimes.CUDA_BACK_END)
    static = runtimes.build_example(
        tmp_path / "static", runtimes.CUDA_BACK_END, [tmp_path / "libnet.a"]
    )
    image = np.zeros((1, 3, 32, 32), "float32")

    assert (
        "tvm_callback_cuda_compile"
        in call([dynamic, "./source.so", "cuda"], tmp_path, image).stderr
    )
    for command, name in (([dynamic, "./net.so"], "net.so"), ([static, "net_"], "libnet.a")):
        done = call([*command, "cuda"], tmp_path, image)
        assert done.returncode == 0, done.stderr
        kernels = kernelcheck.scan(tmp_path / name, "rtx-4090").kernels
        expected = {
            " ".join(map(str, (each.name, *launch.grid, *launch.block)))
            for each in kernels
            for launch in each.launches
            if "reshape" not in each.name  # The virtual machine makes a view instead.
        }
        assert set(done.stdout.splitlines()) == expected
        assert nvidia.resource_usage(tmp_path / "loaded.fatbin").keys() == {k.name for k in kernels}

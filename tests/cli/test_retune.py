import json
import os
import signal
import subprocess
import sys
import tarfile
import time

import pytest

import kernelcheck

pytestmark = pytest.mark.slow


def test_json_output_for_a_cross_built_cuda_archive(run, story, tmp_path):
    output = tmp_path / "fixed.tar"
    options = ["--device", "jetson-tx2", "--api", "cuda", "--host", "aarch64", "--format", "json"]
    status, out, _ = run("retune", story / "conv.json", "--output", output, *options)
    (repair,) = json.loads(out)["repairs"]
    assert (status, repair["before"]["static_shared_bytes"]) == (0, 0xC9C0)
    assert {"axis": "rc", "factors": [4, 12]} in repair["before"]["tiling"]
    assert (repair["strategy"], repair["timing"]) == ("tiled", None)

    (kernel,) = kernelcheck.scan(output, "jetson-tx2").kernels
    assert (kernel.api, kernel.static_shared_bytes) == (
        "cuda",
        repair["after"]["static_shared_bytes"],
    )
    with tarfile.open(output) as archive:
        assert archive.extractfile("lib0.o").read()[18] == 183  # EM_AARCH64


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "the file is empty"),
        ('{"root_index": 3, "nodes": [', "truncated"),
        ('{"name": "other"}', "not TVM IR"),
        ('{"root": 1, "nodes": []}', "TVM before 0.27"),
        ('{"root": 1, "nodes": [], "attrs": {"tvm_version": "0.14.0"}}', "TVM 0.14.0 saved"),
        (
            '{"root_index": 0, "nodes": [{"type": "x"}], "metadata": {"tvm_version": "0.23.0"}}',
            "TVM 0.23.0 saved, which TVM 0.27",
        ),
        (b"\x7fELF\xff\x00", "damaged"),
        ('{"root_index": 7, "nodes": []}', "cannot be retuned"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(run, write, tmp_path, content, said):
    path = write("ir.json", content)
    status, out, err = run("retune", path, "--device", "gtx-1080", "--output", tmp_path / "o.so")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert f"{path}: " in err
    assert said in err
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("output", "options", "said"),
    [
        ("fixed.exe", [], "must end in"),
        ("absent/fixed.so", [], "does not exist"),
        ("conv.json", [], "would overwrite an input"),
        ("fixed.so", ["--host", "x86_64-pc-windows-msvc"], "write a .tar"),
        ("fixed.tar", ["--host", "a pc"], "must be a triple"),
        ("fixed.so", ["--device", "jetson-tx2"], "jetson-tx2 has no OpenCL"),
        ("fixed.so", ["--data", "1x3x8x8"], "not both"),
        ("fixed.so", ["--api", "cuda", "--measure"], "measuring needs a CUDA device"),
    ],
)
def test_a_bad_request_exits_2(run, story, output, options, said):
    arguments = [story / "conv.json", "--device", "gtx-1080", "--output", story / output]
    status, _, err = run("retune", *arguments, *options)
    assert (status, said in err) == (2, True)


def test_with_no_repair_it_exits_1_and_leaves_the_old_output(run, story, write):
    profile = write(
        "d.toml", 'format_version = 1\nextends = "gfx1030"\nopencl.parameter_bytes = 16'
    )
    output = write("fixed.so", "earlier")
    status, _, err = run("retune", story / "conv.json", "--device", profile, "--output", output)
    assert (status, "no schedule gets past [parameter-size]" in err) == (1, True)
    assert output.read_text() == "earlier"


def test_a_missing_extra_gives_the_command_that_installs_it(run, story, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    status, _, err = run(
        "retune", story / "conv.json", "--device", "a100", "--output", tmp_path / "o.so"
    )
    assert (status, 'pip install "gpu-kernelcheck[all]"' in err) == (2, True)


SHAPES = ["--data", "1x4x12x12", "--weight", "8,4,3,3", "--padding", "1", "--fuse", "bias,relu"]


def test_shapes_become_a_library_for_the_devices_own_host(run, tmp_path):
    status, out, _ = run("retune", *SHAPES, "--device", "jetson-tx2", "--output", tmp_path / "o.so")
    assert (status, "it had no GPU schedule" in out, "not timed" in out) == (0, True, True)
    assert (tmp_path / "o.so").read_bytes()[16:19] == b"\3\0\xb7"  # A library, for AArch64.
    assert kernelcheck.scan(tmp_path / "o.so", "jetson-tx2").verdict == "pass"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--data 1x4x8x8", "--data and --weight"),
        ("--data 1x4x8x8 --weight 8x3x3x3", "the data has 4 channels, but the weight takes 3"),
        ("--data 1x4x2x2 --weight 8x4x3x3", "the output is empty"),
        ("--data 1x4x8x8 --weight 8x4x3", "must both have"),
        ("--data 1x4x8x8 --weight 8x4x3x3 --stride 0", "at least 1"),
        ("--data 1x4x8x8 --weight 8x4x3x3 --padding 1,2,3", "takes 1 or 2 or 4 numbers"),
        ("--data 1x4x8x8 --weight 8x4x3x3 --layout NWC", "NCHW or NHWC"),
        ("--data 1x4x8x8 --weight 8x4x3x3 --fuse gelu", "'gelu' cannot be fused"),
        ("--data 1x4x8.5x8 --weight 8x4x3x3", "not whole numbers"),
    ],
)
def test_shapes_that_disagree_exit_2(run, tmp_path, options, said):
    status, _, err = run(
        "retune", *options.split(), "--device", "a100", "--output", tmp_path / "o.so"
    )
    assert (status, said in err) == (2, True)


def test_a_script_that_fails_is_reported_with_its_line(run, write, tmp_path):
    script = write("ir.py", "x = 1\nimport absent_package\n")
    status, _, err = run("retune", script, "--device", "a100", "--output", tmp_path / "o.so")
    assert (status, "fails at line 2: ModuleNotFoundError" in err) == (2, True)


def command(*arguments):
    return [sys.executable, "-m", "kernelcheck", "retune", *map(str, arguments)]


@pytest.mark.usefixtures("standin_gpu")
def test_measuring_through_the_cuda_driver(tmp_path):
    options = [
        "--device",
        "rtx-4090",
        "--measure",
        "--output",
        tmp_path / "o.json",
        "--format",
        "json",
    ]
    done = subprocess.run(command(*SHAPES, *options), capture_output=True, check=True)
    timing = json.loads(done.stdout)["repairs"][0]["timing"]
    assert ("rtx-4090" in timing["device"], len(timing["seconds"])) == (True, 6)


def test_ctrl_c_leaves_no_worker_and_no_output(write, tmp_path):
    mark = tmp_path / "worker"
    text = f"""import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.symlink(str(os.getpid()), {str(mark)!r})
while True: pass"""
    script = write("ir.py", text)
    # A background job ignores Ctrl-C, and the child would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    child = subprocess.Popen(command(script, "--device", "a100", "--output", tmp_path / "o.so"))
    signal.signal(signal.SIGINT, inherited)
    while not mark.is_symlink() and child.poll() is None:
        time.sleep(0.05)
    child.send_signal(signal.SIGINT)
    assert child.wait() == 130
    assert sorted(tmp_path.iterdir()) == [script, mark]
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.readlink().name), 0)

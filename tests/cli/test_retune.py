import json
import tarfile

import pytest

import kernelcheck


def test_json_output_for_a_cross_built_cuda_archive(run, story, tmp_path):
    output = tmp_path / "fixed.tar"
    options = ["--device", "jetson-tx2", "--api", "cuda", "--host", "aarch64", "--format", "json"]
    status, out, _ = run("retune", story / "conv.json", "--output", output, *options)
    (repair,) = json.loads(out)["repairs"]
    assert (status, repair["before"]["static_shared_bytes"]) == (0, 0xC9C0)
    assert {"axis": "rc", "factors": [4, 12]} in repair["before"]["tiling"]
    assert repair["after"]["block"] == repair["before"]["block"] == [8, 4, 8]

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
        ('{"root": 1, "nodes": []}', "old TVM"),
        (b"\x7fELF\xff\x00", "not TVM IR"),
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
        ("fixed.tar", ["--host", "a pc"], "unknown host"),
        ("fixed.so", ["--device", "jetson-tx2"], "jetson-tx2 has no OpenCL"),
    ],
)
def test_a_bad_request_exits_2(run, story, output, options, said):
    arguments = [story / "conv.json", "--device", "gtx-1080", "--output", story / output]
    status, _, err = run("retune", *arguments, *options)
    assert (status, said in err) == (2, True)


def test_with_no_repair_it_exits_1_and_leaves_the_old_output(run, story, write):
    profile = write(
        "d.toml", 'format_version = 1\nextends = "gfx1030"\nopencl.shared_bytes_per_block = 4'
    )
    output = write("fixed.so", "earlier")
    status, _, err = run("retune", story / "conv.json", "--device", profile, "--output", output)
    assert (status, "the tightest needs 8 B" in err) == (1, True)
    assert output.read_text() == "earlier"


def test_a_missing_extra_gives_the_command_that_installs_it(run, story, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    status, _, err = run(
        "retune", story / "conv.json", "--device", "a100", "--output", tmp_path / "o.so"
    )
    assert (status, 'pip install "kernelcheck[tvm,opencl]"' in err) == (2, True)

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import retune_onnx
import yaml

from tests.builders import logs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")


def example(name, folder):
    """Each stops with an error if a command's exit code is not what it shows."""
    return subprocess.check_output([sys.executable, ROOT / "examples" / name, folder], text=True)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Runs a shell command in a copy of the example project."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/gate", tmp_path / "gate"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return lambda line: subprocess.run(
        line, shell=True, capture_output=True, text=True, check=False
    )


def test_the_story(tmp_path):
    _, library, retuning, rescan = example("story.py", tmp_path).split("\n$ kernelcheck ")
    assert f"kernelcheck {retuning.splitlines()[0]}\n" in library
    finding = re.search(r"(?s) +error\[.*?\n\n", README)[0]
    assert " ".join(finding.split()) in " ".join(library.split())
    assert rescan.endswith("gtx-1080: pass\n[exit 0]\n")


def test_from_onnx_to_a_clean_scan(tmp_path):
    output = example("retune_onnx.py", tmp_path)
    assert "proof: its OpenCL form ran on PoCL" in output
    assert output.endswith("small.toml: pass\n[exit 0]\n")


def test_scanning_before_shipping(tmp_path):
    assert "4 new errors, 1 kernel grew" in example("scan_before_shipping.py", tmp_path)


def test_comparing_devices(tmp_path):
    assert '"kind": "opencl"' in example("compare_devices.py", tmp_path)


def test_cmake_stops_the_build(gate):
    assert gate("cmake -S . -B build && cmake --build build").returncode == 0
    failed = gate("cmake -B build -DTILE=96 && cmake --build build")
    assert (failed.returncode != 0, "error[budget] blur" in failed.stdout) == (True, True)


def test_the_assertion_under_pytest(gate):
    assert "1 passed" in gate("cd .. && pytest gate/test_kernels.py").stdout


def test_the_workflows_commands(gate, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    steps = yaml.safe_load(Path("github-actions.yml").read_bytes())["jobs"]["fit"]["steps"]
    commands = [each["run"] for each in steps if each.get("run", "").startswith("kernelcheck")]
    assert [gate(each).returncode for each in commands] == [0, 0]
    assert Path(steps[-1]["with"]["sarif_file"]).is_file()
    assert Path("summary.md").read_text(encoding="utf-8").startswith("## kernelcheck: pass")


def test_the_hooks_command(gate):
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())[0]
    (name,) = (each.name for each in Path().iterdir() if re.search(hook["files"], each.name))
    assert gate(f"{hook['entry']} {name}").stdout.endswith("mali-g610: pass\n")


def test_every_command_and_program_in_the_readme(run, story, write, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(story, tmp_path, dirs_exist_ok=True))
    write("build.log", README)
    write("tuning.log", logs.record())
    write("model.onnx", retune_onnx.small_network().SerializeToString())
    commands = re.findall(r"(?m)^    kernelcheck (.*?)(?: +# (.*))?$", README)
    assert len(commands) >= 8
    for command, comment in commands:
        status, _, error = run(*shlex.split(command))
        assert status == ("exits 1" in comment), f"{command}: {error}"
    for program in re.findall(r"(?s)```python\n(.*?)```", README):
        subprocess.run([sys.executable, "-c", program], check=True)

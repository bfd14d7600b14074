import subprocess
import sys
from pathlib import Path


def test_the_story(tmp_path):
    script = Path(__file__).parent.parent / "examples/story.py"
    output = subprocess.check_output([sys.executable, script, tmp_path], text=True)
    _, library, retuning, rescan = output.split("\n$ kernelcheck ")
    assert "0xc9c4 > 0xc000" in library
    assert f"kernelcheck {retuning.splitlines()[0]}\n" in library
    rows = [line.split() for line in retuning.splitlines()]
    before, after = next(row[2::3] for row in rows if row[:2] == ["shared", "memory"])
    assert before == "51,648"
    assert int(after.replace(",", "")) < 49152
    assert rescan.endswith("gtx-1080: pass\n[exit 0]\n")


def test_from_onnx_to_a_clean_scan(tmp_path):
    script = Path(__file__).parent.parent / "examples/retune_onnx.py"
    run = subprocess.run(
        [sys.executable, script, tmp_path], capture_output=True, text=True, check=True
    )
    assert "proof: its OpenCL form ran on PoCL" in run.stdout
    assert run.stdout.endswith("small.toml: pass\n[exit 0]\n")

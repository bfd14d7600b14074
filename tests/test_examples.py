import subprocess
import sys
from pathlib import Path


def test_the_story(tmp_path):
    script = Path(__file__).parent.parent / "examples/story.py"
    output = subprocess.check_output([sys.executable, script, tmp_path], text=True)
    _, library, dll, retuning, rescan = output.split("\n$ kernelcheck ")
    assert "0xc9c4 > 0xc000" in library
    assert library.replace("conv.so", "conv.dll").split() == dll.split()
    rows = [line.split() for line in retuning.splitlines()]
    assert ["split", "rc", "4,", "12", "6,", "8"] in rows
    assert ["shared", "memory", "51,648", "B", "(0xc9c0)", "34,432", "B", "(0x8680)"] in rows
    assert rescan.endswith("gtx-1080: pass\n[exit 0]\n")

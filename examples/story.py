"""Build a convolution, watch it overflow a GTX 1080, retune it, and scan it clean.

python examples/story.py FOLDER
"""

import subprocess
import sys
from pathlib import Path

from commands import run_steps

STEPS = (
    ("scan conv.so --device gtx-1080", 1),
    ("retune conv.so --device gtx-1080 --output fixed.so", 0),
    ("scan fixed.so --device gtx-1080", 0),
)


def main(folder: Path) -> None:
    print(f"Building a convolution into {folder}, constructed to match a reported overflow.")
    sys.stdout.flush()
    subprocess.run([sys.executable, Path(__file__).with_name("build_conv.py"), folder], check=True)
    run_steps(STEPS, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))

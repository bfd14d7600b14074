"""Hold a kernel to a project's devices and budget, and see what a larger tile does.

    python examples/scan_before_shipping.py FOLDER

The project is in examples/gate, with the same check for pytest, CMake and GitHub Actions.
"""

import shutil
import sys
from pathlib import Path

from commands import run_steps

STEPS = (
    ("scan blur.cl --format json --output shipped.json", 0),
    ("scan blur.cl -D TILE=96 --baseline shipped.json", 1),
    ("scan blur.cl -D TILE=96 --format html --output report.html", 1),
)

if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/gate")
    shutil.copytree(Path(__file__).with_name("gate"), folder, dirs_exist_ok=True)
    run_steps(STEPS, folder)

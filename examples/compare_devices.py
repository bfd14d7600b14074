"""See what sets three devices apart, and get the target of one build that fits them all.

python examples/compare_devices.py FOLDER
"""

import sys
from pathlib import Path

from commands import run_steps

DEVICES = "gtx-1080 rtx-4090 adreno-650"
STEPS = (
    (f"devices compare {DEVICES}", 0),
    (f"devices compare {DEVICES} --format html --output devices.html", 0),
    (f"devices target {DEVICES}", 0),
)

if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/devices")
    folder.mkdir(parents=True, exist_ok=True)
    run_steps(STEPS, folder)

"""Show and run an example's commands."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def run_steps(steps: Iterable[tuple[str, int]], folder: Path) -> None:
    """Each is a command's arguments, and the exit code that it should give."""
    for command, expected in steps:
        print(f"\n$ kernelcheck {command}", flush=True)
        arguments = [sys.executable, "-m", "kernelcheck", *command.split()]
        status = subprocess.run(arguments, cwd=folder, check=False).returncode
        print(f"[exit {status}]")
        if status != expected:
            sys.exit(f"expected exit {expected}")

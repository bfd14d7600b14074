"""`python -m kernelcheck`."""

from kernelcheck.cli.main import run

run()

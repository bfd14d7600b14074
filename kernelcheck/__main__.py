"""`python -m kernelcheck`."""

from kernelcheck.cli.main import main

raise SystemExit(main())

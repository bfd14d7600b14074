"""Mapped files that live for the length of one read."""

import mmap
import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO

from kernelcheck.readers.binary import Region


class Scratch(ExitStack):
    def map(self, file: IO[bytes]) -> Region:
        if os.fstat(file.fileno()).st_size == 0:
            return Region.of(b"")
        return Region.of(self.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))

    def spool(self, chunks: Iterable[bytes]) -> Region:
        """Put decoded data in a temporary file, since with weights it can outgrow memory."""
        file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.writelines(chunks)
        file.flush()
        return self.map(file)

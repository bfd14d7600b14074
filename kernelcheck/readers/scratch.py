"""Mapped files that live for the length of one read."""

import itertools
import mmap
import os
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
        rest = iter(chunks)
        first, second = next(rest, b""), next(rest, None)
        if second is None:
            return Region.of(first)

        import tempfile

        file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for chunk in itertools.chain((first, second), rest):
            if chunk == bytes(len(chunk)):  # Leave a hole, so that a bomb of zeros fills no disk.
                file.seek(len(chunk), os.SEEK_CUR)
            else:
                file.write(chunk)
        file.truncate()
        file.flush()
        return self.map(file)

"""TVM's CUDA source as a cubin that a live driver will load."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from kernelcheck.compilers.cuda import nvrtc, ptxas
from kernelcheck.compilers.cuda.builds import TVM_BUILD
from kernelcheck.compilers.cuda.compiler import Compiler
from kernelcheck.compilers.cuda.source import without_driver_header
from kernelcheck.compilers.session import Session
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.preprocessing import SEALED


def cubin_of(source: str, architecture: Architecture, cuda_major: int, session: Session) -> bytes:
    """Not PTX, which a driver refuses even from a later minor release."""
    assembler = _newest(ptxas.installed(session), architecture, (cuda_major + 1,))
    major, minor, *_ = assembler.version
    compiler = _newest(nvrtc.installed(session), architecture, (major, minor + 1))
    text = TVM_BUILD.preamble + without_driver_header(source)
    options = TVM_BUILD.nvrtc_options
    ptx = nvrtc.compile_to_ptx(compiler, text, architecture, options, SEALED, session).ptx
    with tempfile.TemporaryDirectory(prefix="kernelcheck-", ignore_cleanup_errors=True) as folder:
        Path(folder, "code.ptx").write_text(ptx or "", encoding="utf-8")
        arguments = [f"-arch={architecture}", *TVM_BUILD.ptxas_options, "code.ptx", "-o", "cubin"]
        if session.run([assembler.path, *arguments], folder).status:
            raise WorkerError(f"it does not compile for {architecture}")
        return Path(folder, "cubin").read_bytes()


def _newest(
    compilers: Iterable[Compiler], architecture: Architecture, before: tuple[int, ...]
) -> Compiler:
    for compiler in compilers:
        if compiler.version < before and architecture in compiler.architectures:
            return compiler
    raise UsageError(
        f"no installed CUDA compiler knows {architecture} and is old enough for this machine's "
        "driver; set CUDA_HOME to a toolkit that is"
    )

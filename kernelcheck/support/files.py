"""Text as people save it, and outputs that appear whole or not at all."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelcheck.vocabulary.errors import UsageError


def decode_text(data: bytes) -> str:
    """Notepad adds a byte-order mark, and PowerShell's `>` writes UTF-16.

    Only comments and strings hold bytes of other encodings, and no figure depends on those.
    """
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse before the work starts what would fail, or do harm, at its end."""
    if output.is_dir():
        raise UsageError(f"{output}: the output is a folder; name a file")
    if not output.parent.is_dir():
        raise UsageError(f"{output}: the folder {output.parent} does not exist")
    if not output.exists():
        return
    if not output.is_file():
        raise UsageError(f"{output}: the output is not a regular file")
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"{output}: the output would overwrite an input; name another file")


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Give a path to write to, which becomes `output` only if the block ends without error."""
    import tempfile

    try:
        target = output.resolve()
        # Beside the output, since a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=".kernelcheck-", dir=target.parent) as folder:
            draft = Path(folder, output.name)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"{output}: cannot be written: {error.strerror or error}") from error

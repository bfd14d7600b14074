"""Keep the commands that scans suggest, with a copy of their input, and run them afterwards."""

import hashlib
import io
import shlex
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from kernelcheck.cli.main import main
from kernelcheck.scanning import api
from kernelcheck.scanning.patchable import host_halves

_seen = set()


def _contents(word):
    return Path(word).read_bytes() if Path(word).is_file() else word.encode()


def record(monkeypatch, folders):
    commands, suggest = [], api.with_suggestions

    def recording(*arguments):
        report = suggest(*arguments)
        for text in {
            each.remedy.partition("kernelcheck retune ")[2] for each in report.findings
        } - {""}:
            words = shlex.split(text)
            if (key := hashlib.sha256(b"".join(map(_contents, words))).digest()) not in _seen:
                _seen.add(key)
                folder = folders.mktemp("suggested")
                commands.append(
                    (
                        folder,
                        [
                            w if before == "--output" else _kept(w, folder)
                            for before, w in zip(["", *words], words, strict=False)
                        ],
                    )
                )
        return report

    monkeypatch.setattr(api, "with_suggestions", recording)
    return commands


def _kept(word, folder):
    """The test may go on to change or remove it."""
    if not (path := Path(word)).is_file():
        return word
    for each in (path, *host_halves(path)):
        shutil.copy(each, folder)
    return f"./{path.name}"


def run(commands):
    for folder, words in commands:
        with (
            chdir(folder),
            redirect_stdout(io.StringIO()),
            redirect_stderr(errors := io.StringIO()),
        ):
            status = main(["retune", *words])
        assert status in (0, 3), f"kernelcheck retune {shlex.join(words)}: {errors.getvalue()}"

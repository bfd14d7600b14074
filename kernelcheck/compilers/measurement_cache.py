"""Measurements in the cache, under everything that they depend on."""

import importlib.util
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from kernelcheck.compilers.cuda import nvcc, nvrtc, ptxas
from kernelcheck.compilers.includes import own_headers
from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.measurement import Measurement
from kernelcheck.compilers.session import Session
from kernelcheck.support.cache import key_of
from kernelcheck.vocabulary.findings import Contribution, Problem, Rule, Severity
from kernelcheck.vocabulary.modules import CodeKind
from kernelcheck.vocabulary.usage import SharedBuffer, Usage


class Results:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._keys: dict[Job, str | None] = {}
        self._versions = cache(partial(compiler_versions, session))

    def load(self, job: Job) -> Measurement | None:
        key = self._keys[job] = self._key(job)
        stored = self._session.cache.load(key) if key else None
        return None if stored is None else _measurement(stored)

    def store(self, job: Job, measurement: Measurement) -> None:
        # The key is made again, since a header may have been saved while it was compiled.
        key = self._keys[job]
        if key and measurement.is_repeatable and key == self._key(job):
            self._session.cache.store(key, _as_json(measurement))

    def _key(self, job: Job) -> str | None:
        if not self._session.cache.is_enabled:
            return None
        preprocessing, extensions = job.preprocessing, job.extensions
        headers = list(own_headers(job.text, preprocessing))
        if None in headers:
            return None
        return key_of(
            job.kind,
            job.architecture,
            extensions and (sorted(extensions.present), sorted(extensions.absent)),
            preprocessing,
            [header.path for header in headers if header],
            preprocessing.may_read_any_file and nvcc.settings(),
            self._versions(job.kind, preprocessing.may_read_any_file),
            contents=[job.text.encode(), *(header.contents for header in headers if header)],
        )


def compiler_versions(session: Session, kind: CodeKind, may_use_nvcc: bool) -> object:
    if kind is CodeKind.OPENCL_SOURCE:
        return _libclang_version()
    compilers = [*ptxas.installed(session)]
    if kind is not CodeKind.PTX:
        compilers += nvrtc.installed(session)
        compilers += nvcc.installed(session) if may_use_nvcc else ()
    return [(each.name, each.version, each.size_bytes) for each in compilers]


def _libclang_version() -> list[str]:
    """From the name of the wheel's record, which is quicker to find than the library to load."""
    package = importlib.util.find_spec("clang")
    folders = map(Path, (package and package.submodule_search_locations) or ())
    return sorted(path.name for each in folders for path in each.parent.glob("*clang-*.dist-info"))


def _as_json(measurement: Measurement) -> dict[str, Any]:
    return {
        "usages": [
            u._asdict() | {"buffers": [*map(asdict, u.buffers)]} for u in measurement.usages
        ],
        "problems": [*map(asdict, measurement.problems)],
        "compiler": measurement.compiler,
    }


def _measurement(stored: dict[str, Any]) -> Measurement:
    usages, problems = map(_usage, stored["usages"]), map(_problem, stored["problems"])
    return Measurement(tuple(usages), tuple(problems), stored["compiler"])


def _usage(stored: dict[str, Any]) -> Usage:
    stored["buffers"] = tuple(SharedBuffer(**buffer) for buffer in stored["buffers"])
    stored["required_block"] = stored["required_block"] and tuple(stored["required_block"])
    return Usage(**stored)


def _problem(stored: dict[str, Any]) -> Problem:
    stored["rule"], stored["severity"] = Rule(stored["rule"]), Severity(stored["severity"])
    stored["breakdown"] = tuple(Contribution(**part) for part in stored["breakdown"])
    return Problem(**stored)

"""Follow a file's needed libraries as glibc's loader would, without loading any."""

import posixpath
import re
from collections import deque
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernelcheck.scanning.loading.bundled_libraries import Shipment, path_of
from kernelcheck.scanning.loading.sysroot import Sysroot, read_host_code
from kernelcheck.vocabulary.hosts import HostObject, Linkage
from kernelcheck.vocabulary.library_products import component_of, is_stub
from kernelcheck.vocabulary.origins import Origin

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


@dataclass(frozen=True)
class Library:
    origin: Origin
    """For one in the sysroot, its path as the target sees it."""
    is_in_sysroot: bool
    code: HostObject
    linkage: Linkage
    loaded_by: "Library | None" = None

    @property
    def path(self) -> str:
        return path_of(self.origin)


@dataclass
class Loading:
    root: Library
    loaded: dict[str, Library] = field(default_factory=dict)
    missing: dict[str, Library] = field(default_factory=dict)
    """Each with the first library that needs it."""


class Loader:
    def __init__(
        self, sysroot: Sysroot, shipment: Shipment, supplied: Container[str | None] = ()
    ) -> None:
        """`supplied` are the components that the device itself brings."""
        self.sysroot = sysroot
        self.shipment = shipment
        self._supplied = supplied
        self._read: dict[Path, HostObject | None] = {}

    def load(self, origin: Origin, code: HostObject, linkage: Linkage) -> Loading:
        """Breadth first, and a name that is loaded already is not sought again."""
        inside = None if origin.members else self.sysroot.target_path(Path(origin.input).resolve())
        root = Library(Origin(inside) if inside else origin, bool(inside), code, linkage)
        loading = Loading(root, {linkage.soname: root} if linkage.soname else {})
        pending = deque([root])
        while pending:
            user = pending.popleft()
            for name in user.linkage.needed:
                if name in loading.loaded or name in loading.missing:
                    continue
                found = next(self._candidates(name, user), None)
                if found is not None:
                    loading.loaded[name] = found
                    pending.append(found)
                elif component_of(name) not in self._supplied:
                    loading.missing[name] = user
        return loading

    def _candidates(self, name: str, user: Library) -> Iterator[Library]:
        folders = [("", user)] if "/" in name else list(_run_paths(user))
        # The sysroot's copy of a driver's library, or its stub, is not the one on the device.
        if "/" not in name and component_of(name) not in self._supplied:
            folders += [(each, user) for each in self.sysroot.system_folders(user.code.processor)]
        for folder, owner in folders:
            origin, is_in_sysroot = _place(posixpath.join(folder, name), owner)
            code = self.code_at(origin, is_in_sysroot)
            # The loader passes over a library for another processor.
            if code and code.linkage and code.processor == user.code.processor:
                yield Library(origin, is_in_sysroot, code, code.linkage, user)

    def code_at(self, origin: Origin, is_in_sysroot: bool) -> HostObject | None:
        if origin.members:
            return self.shipment.member(origin)
        path = self.sysroot.locate(origin.input) if is_in_sysroot else Path(origin.input)
        if path is None:
            return None
        if path not in self._read:
            self._read[path] = read_host_code(path)
        return self._read[path]

    def is_stub(self, origin: Origin, is_in_sysroot: bool) -> bool:
        """Or a link to one, which is how people often get a stub to link."""
        if is_in_sysroot:
            return is_stub(self.sysroot.real_path(origin.input) or "")
        return is_stub(self.shipment.real_path(origin) or "")


def _run_paths(user: Library) -> Iterator[tuple[str, Library]]:
    """RUNPATH serves only its own file. RPATH also serves the files below it that have none."""
    if user.linkage.runpath:
        yield from ((folder, user) for folder in user.linkage.runpath)
        return
    owner: Library | None = user
    while owner is not None:
        if not owner.linkage.runpath:
            yield from ((folder, owner) for folder in owner.linkage.rpath)
        owner = owner.loaded_by


def _place(path: str, owner: Library) -> tuple[Origin, bool]:
    """And whether that is in the sysroot. `$ORIGIN` is wherever `owner` is."""
    if not _ORIGIN.match(path):
        return Origin(path), True
    beside = (posixpath.dirname(owner.path) or ".") + _ORIGIN.sub("", path, count=1)
    if members := owner.origin.members:
        return Origin(owner.origin.input, (*members[:-1], posixpath.normpath(beside))), False
    return Origin(beside), owner.is_in_sysroot

"""The host code in the scan itself, which may supply what the target lacks."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property

from kernelcheck.scanning.loading.links import follow_links
from kernelcheck.vocabulary.hosts import HostObject
from kernelcheck.vocabulary.library_products import is_stub
from kernelcheck.vocabulary.modules import Module
from kernelcheck.vocabulary.origins import Origin


class Shipment:
    def __init__(
        self, codes: Mapping[Origin, HostObject], modules: Mapping[Origin, Module]
    ) -> None:
        self._codes = codes
        self._links = {origin: dict(each.links) for origin, each in modules.items() if each.links}

    @cached_property
    def libraries(self) -> set[str]:
        """Their names. A link-time stub supplies nothing."""
        return set(self._names(of_stubs=False))

    @cached_property
    def stubs(self) -> set[str]:
        return set(self._names(of_stubs=True))

    def _names(self, of_stubs: bool) -> Iterator[str]:
        for origin, code in self._codes.items():
            if code.linkage and is_stub(self.real_path(origin) or "") == of_stubs:
                yield posixpath.basename(path_of(origin))
                yield from filter(None, [code.linkage.soname])

    def real_path(self, origin: Origin) -> str | None:
        if not origin.members:
            return os.path.realpath(origin.input).replace(os.sep, "/")
        links = self._links.get(Origin(origin.input, origin.members[:-1]), {})
        leads_out = origin.members[-1].startswith("../")
        return None if leads_out else follow_links(origin.members[-1], links.get)

    def member(self, origin: Origin) -> HostObject | None:
        path = self.real_path(origin)
        return self._codes.get(Origin(origin.input, (*origin.members[:-1], path))) if path else None


def path_of(origin: Origin) -> str:
    """On disk, or in the innermost archive."""
    return (origin.input, *origin.members)[-1].replace(os.sep, "/")

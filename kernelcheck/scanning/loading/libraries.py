"""What to say of the libraries that a loader did not find, or found too old."""

import posixpath
from collections.abc import Iterator

from kernelcheck.rules.catalogue.symbol_version import missing_versions
from kernelcheck.scanning.loading.loader import Library, Loader, Loading
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.library_products import (
    DRIVER,
    L4T,
    comes_with_the_device,
    component_of,
    library_stem,
)
from kernelcheck.vocabulary.origins import Origin


def components_on(device: Device) -> set[str | None]:
    """Those whose libraries come with the device, and not from its sysroot."""
    architecture = device.cuda and device.cuda.architecture
    is_jetson = device.platform.jetpack or (architecture and architecture.is_tegra)
    return {DRIVER, L4T} if is_jetson else {DRIVER} if device.cuda else set()


def library_problems(loading: Loading, loader: Loader, device: Device) -> Iterator[Problem]:
    for name, user in loading.missing.items():
        severity, state, remedy = _judge_missing(name, user, loader, device)
        reason = f"{_subject(user, loading)} needs {name}, {state}"
        yield Problem(Rule.MISSING_LIBRARY, severity, reason, remedy, needed=name)
    others = {name: each for name, each in loading.loaded.items() if each is not loading.root}
    for name, library in others.items():
        if loader.is_stub(library.origin, library.is_in_sysroot):
            reason = f"for {name} the loader takes {library.path}, which is only a link-time stub"
            remedy = "take that folder out of the run path and ld.so.conf; link with -rpath-link"
            yield Problem(Rule.MISSING_LIBRARY, Severity.ERROR, reason, remedy, needed=name)
    for user in (loading.root, *others.values()):
        for name, needed in user.linkage.needed_versions.items():
            if provider := loading.loaded.get(name):
                yield from missing_versions(
                    _subject(user, loading), name, needed, provider.linkage.versions
                )


def _subject(user: Library, loading: Loading) -> str:
    return "it" if user is loading.root else f"its {posixpath.basename(user.path)}"


def _judge_missing(
    name: str, user: Library, loader: Loader, device: Device
) -> tuple[Severity, str, str]:
    if name in loader.shipment.libraries:
        state = "which is in this scan, but not where the loader looks"
        return Severity.WARNING, state, "load that first, or link with -Wl,-rpath,'$ORIGIN'"
    if not comes_with_the_device(name):
        return Severity.ERROR, *_explain_missing(name, user, loader)
    state = f"which is part of {component_of(name)}"
    if device.cuda or device.lacks(Api.CUDA):
        state += ", and this device does not have that"
        return Severity.ERROR, state, "build it without that library for this device"
    state += ", and the profile does not say whether the device has CUDA"
    return Severity.UNCHECKED, state, "name a product, or give a profile with [cuda] or absent_apis"


def _explain_missing(name: str, user: Library, loader: Loader) -> tuple[str, str]:
    processor, sysroot = user.code.processor, loader.sysroot
    install = (
        f"install {component_of(name) or 'it'} for {processor} on the target and in the sysroot"
    )
    install += "; to cross-link, add -Wl,-rpath-link,FOLDER with its folder"
    copies = {
        path: loader.code_at(Origin(path), True) for path in sysroot.all_libraries.get(name, ())
    }
    suiting = [path for path, code in copies.items() if code and code.processor == processor]
    if real := [path for path in suiting if not loader.is_stub(Origin(path), True)]:
        folder = posixpath.dirname(real[0])
        return f"which is in {folder}, where the loader does not look", (
            f"add {folder} to the target's ld.so.conf or LD_LIBRARY_PATH; to cross-link, add "
            f"-Wl,-rpath-link,{sysroot.locate(folder)}"
        )
    if suiting:
        return f"and the sysroot has only a link-time stub, {suiting[0]}", install
    for path, code in copies.items():
        if code:
            return f"and the sysroot has it only for {code.processor}, in {path}", install
    if copies:
        return f"and {next(iter(copies))} is a broken link, or no library", install
    if name in loader.shipment.stubs:
        return "and this scan has only a link-time stub of it", install
    stem = library_stem(name)
    if versions := sorted(n for n in sysroot.all_libraries if library_stem(n) == stem):
        return (
            f"and the sysroot has only {', '.join(versions)}",
            f"build against that, or {install}",
        )
    return "which is not in the sysroot", install

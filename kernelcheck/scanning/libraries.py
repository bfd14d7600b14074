"""What to say of the libraries that a loader did not find, or found too old."""

import posixpath
from collections.abc import Container, Iterator

from kernelcheck.rules.hosts import missing_versions
from kernelcheck.scanning.loader import Library, Loader, Loading
from kernelcheck.vocabulary.components import component_of, library_stem
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.origins import Origin


def library_problems(
    loading: Loading, loader: Loader, shipped: Container[str]
) -> Iterator[Problem]:
    """`shipped` are the names of the libraries in the scan itself."""
    for name, user in loading.missing.items():
        needs = f"{_subject(user, loading)} needs {name}"
        if name in shipped:
            reason = f"{needs}, which is in this scan, but not where the loader looks"
            remedy = "load that first, or link with -Wl,-rpath,'$ORIGIN'"
            yield Problem(Rule.MISSING_LIBRARY, Severity.WARNING, reason, remedy)
        else:
            state, remedy = _explain_missing(name, user, loader)
            yield Problem(Rule.MISSING_LIBRARY, Severity.ERROR, f"{needs}, {state}", remedy)
    others = {name: each for name, each in loading.loaded.items() if each is not loading.root}
    for name, library in others.items():
        if library.is_stub:
            reason = f"for {name} the loader takes {library.path}, which is only a link-time stub"
            remedy = "take that folder out of the run path and ld.so.conf; link with -rpath-link"
            yield Problem(Rule.MISSING_LIBRARY, Severity.ERROR, reason, remedy)
    for user in (loading.root, *others.values()):
        for name, needed in user.linkage.needed_versions.items():
            if provider := loading.loaded.get(name):
                yield from missing_versions(
                    _subject(user, loading), name, needed, provider.linkage.versions
                )


def _subject(user: Library, loading: Loading) -> str:
    return "it" if user is loading.root else f"its {posixpath.basename(user.path)}"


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
    if real := [path for path in suiting if "/stubs/" not in path]:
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
    stem = library_stem(name)
    if versions := sorted(n for n in sysroot.all_libraries if library_stem(n) == stem):
        return (
            f"and the sysroot has only {', '.join(versions)}",
            f"build against that, or {install}",
        )
    return "which is not in the sysroot", install

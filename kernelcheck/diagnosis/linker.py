"""A linker's or loader's hundreds of complaints, as the few libraries behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kernelcheck.diagnosis.matching import family
from kernelcheck.diagnosis.meanings import SCAN, Fields
from kernelcheck.vocabulary.components import (
    comes_with_the_device,
    component_of,
    library_of_symbol,
    library_stem,
)
from kernelcheck.vocabulary.diagnoses import Diagnosis
from kernelcheck.vocabulary.findings import Rule

LINKER_MESSAGES = family(
    "warning: {library:word}, needed by {user:word}, not found",
    "cannot find -l{short:word}",
    "error while loading shared libraries: {library:word}: cannot open",
    "Error: {library:word}: cannot open shared object file",
    *(f"undefined reference to {quote}{{symbol:quoted}}" for quote in "`'\u2018"),
    "undefined symbol: {symbol:word}",
    "version `{version:quoted}' not found",
)


def diagnose_libraries(complaints: Sequence[Fields]) -> Iterator[Diagnosis]:
    names = {_library(fields): None for fields in complaints}
    # A symbol with no version tells only the library's stem.
    full_names = {library_stem(name): name for name in sorted(filter(None, names), key=len)}
    symbols: Counter[str | None] = Counter()
    users = {}
    for fields in complaints:
        name = _library(fields)
        name = name and full_names.get(name, name)
        symbols[name] += "symbol" in fields
        if "user" in fields:
            users[name] = fields["user"].rpartition("/")[2]
    for name, count in symbols.items():
        if name is not None:
            yield _missing(name, users.get(name), count)
    if symbols[None] and len(symbols) == 1:
        yield Diagnosis(
            possible_rules=(Rule.MISSING_LIBRARY,),
            message=f"Undefined symbols: {symbols[None]:,}. Their names do not tell their library.",
            remedy="add the library or object that defines them to the link",
        )
    for version in (fields["version"] for fields in complaints if "version" in fields):
        yield Diagnosis(
            possible_rules=(Rule.SYMBOL_VERSION,),
            message=f"It needs {version}: it was built on a newer system than this one.",
            remedy=f"build against the target's sysroot; {SCAN} --sysroot DIR checks that",
        )


def _library(fields: Fields) -> str | None:
    if "symbol" in fields:
        symbol, _, version = fields["symbol"].partition("@")
        return version.lstrip("@") if ".so" in version else library_of_symbol(symbol)
    return f"lib{fields['short'].rstrip(':')}.so" if "short" in fields else fields.get("library")


def _missing(name: str, user: str | None, symbol_count: int) -> Diagnosis:
    component = component_of(name)
    parts = [f"{name} was not found"]
    parts += [f"{user} needs it"] if user else []
    parts += [f"it accounts for {symbol_count:,} of the undefined symbols"] if symbol_count else []
    remedy = (
        f"install the target's {component or 'copy'}, and give the linker its folder with -L and "
        f"-Wl,-rpath-link,FOLDER; then {SCAN} --sysroot DIR"
    )
    if comes_with_the_device(name):
        remedy = (
            "to link, install the target's CUDA toolkit and add its lib/stubs folder with -L, or "
            "copy the library from the device; to run, install the driver"
        )
    message = "; ".join(parts) + (f". It is part of {component}." if component else ".")
    return Diagnosis(possible_rules=(Rule.MISSING_LIBRARY,), message=message, remedy=remedy)

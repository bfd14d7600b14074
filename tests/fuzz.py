"""Fuzz the readers with atheris, by hand. Any exception but kernelcheck's own is a fault.

    pip install atheris
    python -m tests.fuzz CORPUS -max_total_time=600 -max_len=20000

CORPUS is a folder of small inputs of every kind to start from. libFuzzer adds to it.
"""

import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["kernelcheck"]):
    import importlib
    import pkgutil

    from kernelcheck import InputError, readers
    from kernelcheck.compilers import includes, kernel_spans
    from kernelcheck.readers.inputs import read_inputs
    from kernelcheck.readers.nvidia import ptx
    from kernelcheck.readers.unpacking import Wanted
    from kernelcheck.support.cache import Cache
    from kernelcheck.vocabulary.images import CodeKind

    # The readers import one another late, and would then not be instrumented.
    for found in pkgutil.walk_packages(readers.__path__, "kernelcheck.readers."):
        importlib.import_module(found.name)


def read(data):
    wanted = Wanted(is_to_be_judged=len(data) % 4 != 1)
    with suppress(InputError):
        modules = read_inputs([data], wanted, Cache(is_enabled=False)).values()
        for image in (i for module in modules for p in module.programs for i in p.images):
            if image.kind is CodeKind.PTX:
                ptx.declared_usages(image.text)
            elif image.kind.is_source:
                includes.find_escaping_include(image.text)
                kernel_spans.split_kernels(image.text, 2)


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()

"""Retune an ONNX model. Importing and building one take long, so those are cached as well."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec

from kernelcheck.readers.meta_schedule import Database
from kernelcheck.retuning.batch import blamed_on, terms_of
from kernelcheck.retuning.exchange import OnnxModel, Prepared
from kernelcheck.retuning.modules import prepare, repair
from kernelcheck.retuning.request import Request
from kernelcheck.retuning.runs import repairer_for, started
from kernelcheck.retuning.targets import choose_target
from kernelcheck.support.cache import key_of
from kernelcheck.support.files import staged
from kernelcheck.vocabulary.errors import InputError
from kernelcheck.vocabulary.repairs import RetuneReport


def retune_model(model: OnnxModel, request: Request, database: Database | None) -> RetuneReport:
    cache, output = request.session.cache, request.output
    target = choose_target(request.devices, request.host_triple, request.api, None)
    with started(request) as workers:
        repairer = repairer_for(request, target, workers)
        with blamed_on(InputError, f"{request.input_name}: cannot be retuned"):
            digest = workers.tvm.model_digest(model)
        key = key_of(terms_of(repairer), model, database, digest, version("onnx"))
        result_key = key_of(key, output and output.suffix)
        if output and (stored := cache.load_bytes(result_key)):
            return _written_again(stored, output)

        if stored := cache.load_bytes(key):
            prepared = msgspec.msgpack.decode(stored, type=Prepared)
        else:
            prepared = prepare(model, request, database, workers)
            cache.store_bytes(key, msgspec.msgpack.encode(prepared))
        report = repair(prepared, request, repairer)
    if output:
        cache.store_bytes(
            result_key, msgspec.msgpack.encode((report, output.read_bytes(), output.stat().st_mode))
        )
        cache.remove(key)  # Both hold the weights.
    return report


def _written_again(stored: bytes, output: Path) -> RetuneReport:
    report, content, mode = msgspec.msgpack.decode(stored, type=tuple[RetuneReport, bytes, int])
    with staged(output) as draft:
        draft.write_bytes(content)
        draft.chmod(mode)
    return replace(report, output=str(output))

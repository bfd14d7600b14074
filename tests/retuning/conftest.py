import pytest
import tvm

from kernelcheck.compilers.session import Session
from kernelcheck.retuning.proving.samples import in_float32, kernel_calls, with_intermediates
from kernelcheck.retuning.worker_messages import BuildTarget
from kernelcheck.retuning.workers import Workers
from kernelcheck.vocabulary.apis import Api


@pytest.fixture(scope="session")
def workers():
    return Workers(Session())


@pytest.fixture(scope="session")
def run_on_pocl(workers):
    """What `arrays` hold after a scheduled function has run on them, in float32."""

    def run(function, arrays):
        ir = in_float32(tvm.ir.save_json(function))
        code = workers.tvm.generate(ir, BuildTarget(Api.OPENCL))
        given = with_intermediates(arrays, code)
        number = workers.opencl.devices()[0].number
        return workers.opencl.run(number, kernel_calls(code), given, True)[: len(arrays)]

    return run

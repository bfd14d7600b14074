import pytest

from kernelcheck.retuning.tvm_worker import TvmWorker


@pytest.fixture(scope="session")
def worker():
    """One for all tests, since importing TVM is most of the cost of a small repair."""
    with TvmWorker() as tvm_worker:
        yield tvm_worker

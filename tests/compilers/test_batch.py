import pytest

from kernelcheck import scan
from kernelcheck.apis.cuda import compilers
from kernelcheck.compilers import batch
from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.session import Session
from kernelcheck.support.cache import Cache
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.images import CodeKind
from tests.builders import launches, schedules
from tests.builders.blobs import cuda_kernel, opencl_kernel

pytestmark = pytest.mark.slow


def test_source_split_over_the_cores_gives_the_figures_of_the_whole(monkeypatch):
    built = schedules.build(launches.random_module(1), "cuda")
    source = built.imports[0].inspect_source() + cuda_kernel("bad", "oops")
    job, session = (
        Job(Api.CUDA, CodeKind.TVM_CUDA_SOURCE, source, Architecture(86)),
        Session(cache=Cache(False)),
    )
    monkeypatch.setattr(compilers, "thread_count", lambda: 4)
    monkeypatch.setattr(compilers, "_LEAST_PIECE_CHARACTERS", 1)
    steps = []
    split = batch.measure_all([job], session, lambda *step: steps.append(step))[job]
    whole = batch.measure(job, session)
    assert steps == [(done, 4) for done in range(5)]
    assert (set(split.usages), split.problems) == (set(whole.usages), whole.problems)
    assert len(whole.usages) > 10


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(run, write, monkeypatch, is_terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    _, out, err = run("scan", write("k.cl", opencl_kernel()), "--list", "--no-cache")
    assert ("compiling" in err, "compiling" in out) == (is_terminal, False)


def test_the_compiler_behind_a_register_count_is_named(run, write):
    path = write("k.cu", cuda_kernel())
    assert scan(path, "gtx-1080").kernels[0].compiler == "NVRTC 12.9 and ptxas 12.9"
    assert "counted by NVRTC 13." in run("scan", path, "--device", "a100")[1]

import numpy as np

from kernelcheck.drivers.opencl import Runs
from kernelcheck.vocabulary.launches import KernelCall


def test_wide_vectors_reach_the_built_in_functions_whole():
    """They would not if PoCL were told of a processor that its library was not built for."""
    source = "__kernel void k(__global float16 *a) { a[0] = exp(a[0]); a[1].lo = tanh(a[1].hi); }"
    given = np.linspace(-2, 2, 32, dtype=np.float32)
    call = KernelCall("k", source, (0,), (1, 1, 1), (1, 1, 1))
    (result,) = Runs.run(Runs.devices()[0].number, [call], [given])
    expected = np.concatenate([np.exp(given[:16]), np.tanh(given[24:]), given[24:]])
    np.testing.assert_allclose(result, expected, rtol=1e-5)

from pathlib import Path

import kernelcheck


def test_the_kernels_fit():
    kernelcheck.assert_fits(Path(__file__).with_name("blur.cl"))

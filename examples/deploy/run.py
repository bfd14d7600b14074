"""Call a model that `kernelcheck retune` built.

python run.py model.so opencl input.bin output.bin 1 3 32 32

The files hold raw float32, and the numbers are the input's shape.
"""

import sys

import numpy as np
import tvm
from tvm import relax

library, api, input_path, output_path, *shape = sys.argv[1:]
image = np.fromfile(input_path, np.float32).reshape([int(size) for size in shape])

device = tvm.device(api)
machine = relax.VirtualMachine(tvm.runtime.load_module(library), device)
machine["main"](tvm.runtime.tensor(image, device)).numpy().tofile(output_path)

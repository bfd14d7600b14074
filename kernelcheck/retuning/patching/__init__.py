"""Repair a built module from the file alone, by replacing its kernels' OpenCL source."""

"""Processes and files: plumbing that knows nothing of kernels."""

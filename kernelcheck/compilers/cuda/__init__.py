"""CUDA source through NVRTC, and PTX through ptxas."""

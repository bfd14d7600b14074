"""CUDA source through NVRTC or nvcc, and PTX through ptxas."""

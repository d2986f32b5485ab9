"""The back end for NVIDIA GPUs: Triton kernels, each with a PyTorch version to fall back on."""

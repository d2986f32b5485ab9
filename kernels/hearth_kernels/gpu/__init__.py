"""The back end for NVIDIA cards: Triton kernels, each with a PyTorch version to fall back on."""

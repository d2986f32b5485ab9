"""The CPU back end: the Python half of the C++ kernels."""

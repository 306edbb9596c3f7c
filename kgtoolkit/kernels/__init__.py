"""numba kernels over plain arrays, and their autograd wrappers."""

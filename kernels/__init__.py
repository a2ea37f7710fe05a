"""The OpenCL C programs of the built-in kernels, and in include/ the headers that any kernel may use."""

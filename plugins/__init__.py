"""The built-in kernels, one module each. They load through entry points, as any other plugin does."""

"""kernel-selector beside cuDNN, on an NVIDIA GPU. Run `python -m benchmarks.gpu --help`."""

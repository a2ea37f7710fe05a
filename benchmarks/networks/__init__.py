"""Whole networks, beside ONNX Runtime and OpenVINO."""

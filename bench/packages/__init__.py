"""Unmodified packages from PyPI, run on ONNX Runtime and then on Runnel through `runnel.onnxruntime.install()`."""

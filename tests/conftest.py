"""Fixtures for every Python test."""

import os
from pathlib import Path

import pytest

import runnel

# ONNX Runtime, which tests use as an oracle, would report its use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_collection_modifyitems(items):
    gpu = next(device for device in runnel.devices() if device.name == "cuda")
    for item in items:
        if item.get_closest_marker("gpu") and not gpu.available:
            item.add_marker(pytest.mark.skip(reason=f"no GPU: {gpu.details['reason']}"))


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("reference", marks=pytest.mark.any_isa),
        pytest.param("cuda", marks=[pytest.mark.any_isa, pytest.mark.gpu]),
    ]
)
def device(request):
    return request.param


@pytest.fixture(scope="session")
def test_models():
    """The folder of public models and samples."""
    if not os.environ.get("RUNNEL_TEST_MODELS"):
        pytest.skip("RUNNEL_TEST_MODELS is not set")
    return Path(os.environ["RUNNEL_TEST_MODELS"])

"""Fixtures for every Python test."""

import os
from pathlib import Path

import pytest


@pytest.fixture(params=["cpu", pytest.param("reference", marks=pytest.mark.any_isa)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def test_models():
    """The folder of public models and samples."""
    if not os.environ.get("RUNNEL_TEST_MODELS"):
        pytest.skip("RUNNEL_TEST_MODELS is not set")
    return Path(os.environ["RUNNEL_TEST_MODELS"])

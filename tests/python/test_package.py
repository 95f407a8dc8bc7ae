"""The package explains itself: docstrings on all that is public, and a stub for all that is native."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

from runnel import _native
from support import run_python

pytestmark = pytest.mark.any_isa


def public(names):
    return {name for name in names if not name.startswith("_")}


def has_docstring(thing):
    """nanobind starts each with the signature, which alone explains nothing."""
    lines = (inspect.getdoc(thing) or "").splitlines()
    return any(line and "->" not in line for line in lines)


@pytest.mark.parametrize("name", ["runnel", "runnel.onnxruntime"])
def test_all_that_is_public_has_a_docstring(name):
    module = importlib.import_module(name)
    things = {name: getattr(module, name) for name in public(module.__all__)}
    for name, kind in list(things.items()):
        if inspect.isclass(kind):
            members = {member: vars(kind)[member] for member in public(vars(kind))}
            things |= {f"{name}.{key}": v for key, v in members.items() if callable(v) or isinstance(v, property)}
    assert ", ".join(sorted(name for name, thing in things.items() if not has_docstring(thing))) == ""


def test_the_stub_has_the_names_of_the_extension_module():
    def declared(scope):
        names = (
            node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_") for node in scope.body
        )
        return public(names)

    stub = ast.parse(Path(_native.__file__).with_name("_native.pyi").read_text())
    assert declared(stub) == public(vars(_native))
    for kind in (node for node in stub.body if isinstance(node, ast.ClassDef) and not node.name.startswith("_")):
        assert declared(kind) == public(vars(getattr(_native, kind.name))), kind.name


def test_importing_the_package_is_enough_to_name_its_modules():
    code = "import runnel, sys; print('onnx' in sys.modules, runnel.hub.resolve('a'), runnel.onnx_backend.__name__)"
    assert run_python(code).stdout == "False a runnel.onnx_backend\n"

"""One model in the several forms that take different paths through lowering."""

import numpy as np
import onnx


def _tensor_inputs(model):
    return [info for info in model.graph.input if info.type.HasField("tensor_type")]


def as_given(model, feeds):
    return model, feeds


def with_free_sizes(model, feeds):
    """Every size of every input is a symbol."""
    for info in _tensor_inputs(model):
        for axis in info.type.tensor_type.shape.dim:
            axis.Clear()
    return model, feeds


def with_free_ranks(model, feeds):
    """Nothing can be lowered before the run."""
    for info in _tensor_inputs(model):
        info.type.tensor_type.ClearField("shape")
    return model, feeds


def with_constants(model, feeds):
    """All tensors but the first are weights, and the first has symbols for sizes."""
    weights = {info.name for info in _tensor_inputs(model)[1:]} & feeds.keys()
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(feeds[name]), name) for name in weights)
    return with_free_sizes(model, {name: value for name, value in feeds.items() if name not in weights})


FORMS = [as_given, with_free_sizes, with_free_ranks, with_constants]


def in_form(form, model, feeds):
    """A copy of the model in that form, and what to feed it."""
    return form(onnx.ModelProto.FromString(model.SerializeToString()), feeds)

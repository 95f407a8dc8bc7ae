"""Changes a model's meaning and keeps its syntax, which a fuzzer that sees only bytes seldom achieves."""

import numpy as np
import onnx
from onnx import numpy_helper

INTEGERS = [0, 0, 1, 2, 3, 7, -1, -1, -2, -9, 2**31 - 1, 2**31, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0, -1, 0.5, 1e-30, 1e9, 1e30, np.inf, -np.inf, np.nan]


def _change_list(random, items, choices):
    position = random.randrange(len(items) + 1)
    if position == len(items):
        items.append(random.choice(choices))
    elif random.random() < 0.2:
        del items[position]
    else:
        items[position] = random.choice(choices)


def _change_attribute(random, graph):
    attributes = random.choice(graph.node).attribute
    if not attributes:
        return
    attribute = random.choice(attributes)
    match attribute.type:
        case attribute.INT:
            attribute.i = random.choice(INTEGERS)
        case attribute.INTS:
            _change_list(random, attribute.ints, INTEGERS)
        case attribute.FLOAT:
            attribute.f = random.choice(FLOATS)
        case attribute.FLOATS:
            _change_list(random, attribute.floats, FLOATS)
        case attribute.GRAPH if attribute.g.node:
            random.choice(CHANGES)(random, attribute.g)
        case _:
            attributes.remove(attribute)


def _change_constant(random, graph):
    if not graph.initializer:
        return
    tensor = random.choice(graph.initializer)
    array = numpy_helper.to_array(tensor).copy()
    if array.size > 0 and array.dtype.kind in "iuf" and random.random() < 0.6:
        value = np.array(random.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
        with np.errstate(over="ignore"):
            array.flat[random.randrange(array.size)] = value.astype(array.dtype)
    elif array.size > 0:
        shape = list(array.shape)
        _change_list(random, shape, [0, 1, 2, 5])
        array = np.resize(array, shape)
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _change_input(random, graph):
    if not graph.input:
        return
    tensor = random.choice(graph.input).type.tensor_type
    if random.random() < 0.2:
        tensor.elem_type = random.choice(onnx.TensorProto.DataType.values())
        return
    sizes = [axis.dim_value if axis.HasField("dim_value") else None for axis in tensor.shape.dim]
    _change_list(random, sizes, [0, 1, 2, 5, None])
    del tensor.shape.dim[:]
    tensor.shape.dim.extend(onnx.TensorShapeProto.Dimension(dim_value=size) for size in sizes)


def _change_wiring(random, graph):
    node = random.choice(graph.node)
    if random.random() < 0.3:
        _change_list(random, node.output, ["", "spare"])
    else:
        _change_list(random, node.input, ["", *node.input])


CHANGES = [_change_attribute, _change_constant, _change_input] * 2 + [_change_wiring]


def made_odd(random, content):
    """`random` is a `random.Random`."""
    model = onnx.ModelProto.FromString(content)
    for _ in range(random.randint(1, 3) if model.graph.node else 0):
        random.choice(CHANGES)(random, model.graph)
    return model.SerializeToString()

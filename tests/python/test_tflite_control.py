"""Subgraphs, variables and signatures of TFLite models."""

import pickle

import numpy as np
import pytest

import runnel
from support import command
from tflite_models import OPTIMIZED, Graph, LiteRt, Op, Tensor, assert_close, fed, ints, options, scalar, stored, write

F32, I32 = np.float32, np.int32


def pair():
    return Tensor(shape=(2,))


def handle(name):
    resource = Tensor("RESOURCE")
    return resource, Op("VAR_HANDLE", [], [resource], options("VarHandle", container="", shared_name=name))


def adding_to(resource, amount, total):
    before = pair()
    return [
        Op("READ_VARIABLE", [resource], [before]),
        Op("ADD", [before, amount], [total]),
        Op("ASSIGN_VARIABLE", [resource, total], []),
    ]


def initializer(name, values):
    resource, lookup = handle(name)
    doubled, given = pair(), stored(F32(values) / 2)
    return Graph([lookup, Op("ADD", [given, given], [doubled]), Op("ASSIGN_VARIABLE", [resource, doubled], [])])


def once(subgraph):
    return Op("CALL_ONCE", [], [], options("CallOnce", init_subgraph_index=subgraph))


def accumulator():
    """Gives [10, 20] plus all its inputs so far."""
    (resource, lookup), total = handle("total"), pair()
    return [
        Graph([once(1), lookup, *adding_to(resource, fed(F32([1, 2]), name="x"), total)], outputs=[total]),
        initializer("total", [10, 20]),
    ]


def assert_agrees(graphs, feeds, device):
    content = write(*graphs)
    session, oracle = runnel.load(content, device=device).session(), LiteRt(content, OPTIMIZED)
    for feed in feeds:
        for found, expected in zip(session.run(feed).values(), oracle(feed), strict=True):
            assert_close(found, expected)


def below_limit(*others):
    count, limit = Tensor(I32), Tensor(I32)
    return Graph([Op("LESS", [count, limit], [Tensor(bool)])], [count, limit, *others])


def test_a_loop_runs_as_often_as_its_condition_says_and_may_grow_a_value(device):
    count, limit, row, rows, more, grown = Tensor(I32), Tensor(I32), pair(), pair(), Tensor(I32), Tensor()
    steps = [Op("ADD", [count, scalar(1)], [more]), Op("CONCATENATION", [rows, row], [grown], options("Concatenation"))]
    body = Graph(steps, [count, limit, row, rows], [more, limit, row, grown])
    inputs = [scalar(0), fed(I32(0)), stored(F32([7, 8])), fed(F32([1, 2]))]
    table = options("While", cond_subgraph_index=1, body_subgraph_index=2)
    main = Graph([Op("WHILE", inputs, [Tensor(I32), Tensor(I32), pair(), pair()], table)])
    assert_agrees(
        [main, below_limit(pair(), pair()), body], [[np.array(n, I32), F32([1, 2])] for n in [3, 0, 1]], device
    )


@pytest.mark.parametrize("rounds", [0, 1, 2])
def test_a_loop_may_have_a_known_number_of_rounds(rounds, device):
    count, limit, x, more, doubled = Tensor(I32), Tensor(I32), pair(), Tensor(I32), pair()
    body = Graph(
        [Op("ADD", [count, scalar(1)], [more]), Op("ADD", [x, x], [doubled])], [count, limit, x], [more, limit, doubled]
    )
    table = options("While", cond_subgraph_index=1, body_subgraph_index=2)
    main = Graph(
        [Op("WHILE", [scalar(0), scalar(rounds), fed(F32([1, 2]))], [Tensor(I32), Tensor(I32), pair()], table)]
    )
    assert_agrees([main, below_limit(pair()), body], [main.feed()], device)


def test_a_loop_updates_a_variable_through_its_handle(device):
    count, limit, inner, more = Tensor(I32), Tensor(I32), Tensor("RESOURCE"), Tensor(I32)
    steps = [Op("ADD", [count, scalar(1)], [more]), *adding_to(inner, stored(F32([1, 2])), pair())]
    body = Graph(steps, [count, limit, inner], [more, limit, inner])
    (resource, lookup), after = handle("total"), Tensor("RESOURCE")
    loop = Op(
        "WHILE",
        [scalar(0), fed(I32(0)), resource],
        [Tensor(I32), Tensor(I32), after],
        options("While", cond_subgraph_index=1, body_subgraph_index=2),
    )
    main = Graph([once(3), lookup, loop, Op("READ_VARIABLE", [after], [pair()])])
    graphs = [main, below_limit(Tensor("RESOURCE")), body, initializer("total", [10, 20])]
    assert_agrees(graphs, [[np.array(n, I32)] for n in [3, 0, 2]], device)


def unary(name):
    x = pair()
    return Graph([Op(name, [x], [pair()])], [x])


def test_only_the_branch_taken_updates_a_variable(device):
    (resource, lookup), x, total = handle("total"), pair(), pair()
    adding = Graph([lookup, *adding_to(resource, x, total)], [x], [total])
    table = options("If", then_subgraph_index=1, else_subgraph_index=2)
    main = Graph([once(3), Op("IF", [fed([True]), fed(F32([1, 2]))], [pair()], table)])
    feeds = [[np.array([flag]), F32([1, 2])] for flag in [True, False, True]]
    assert_agrees([main, adding, unary("NEG"), initializer("total", [10, 20])], feeds, device)


def test_a_case_takes_its_last_branch_for_an_index_out_of_range(device):
    main = Graph(
        [
            Op(
                "STABLEHLO_CASE",
                [fed(I32(0)), fed(F32([1, 2]))],
                [pair()],
                options("StablehloCase", branch_subgraph_indices=[1, 2, 3]),
            )
        ]
    )
    feeds = [[np.array(index, I32), F32([1, 2])] for index in [0, 1, 2, 3, -1]]
    assert_agrees([main, *map(unary, ["NEG", "EXP", "SIN"])], feeds, device)


def test_a_composite_runs_its_decomposition(device):
    table = options("StableHLOComposite", name="example", decomposition_subgraph_index=1, composite_attributes=[0])
    main = Graph([Op("STABLEHLO_COMPOSITE", [fed(F32([1, 2]))], [pair()], table)])
    assert_agrees([main, unary("EXP")], [main.feed()], device)


def test_a_hash_table_is_filled_once_and_searched(device):
    def table():
        resource = Tensor("RESOURCE", shape=(1,))
        return resource, Op("HASHTABLE", [], [resource], options("Hashtable", table_id=4, key_dtype=5, value_dtype=4))

    resource, lookup = table()
    filling = Graph(
        [lookup, Op("HASHTABLE_IMPORT", [resource, stored(np.array([b"cat", b"dog"], object)), stored([5, 9])], [])]
    )
    (resource, lookup), found, size = table(), Tensor(np.int64), Tensor(np.int64)
    words = fed(np.array([b"dog", b"eel", b"cat"], object))
    main = Graph(
        [
            once(1),
            lookup,
            Op("HASHTABLE_FIND", [resource, words, stored([-3])], [found]),
            Op("HASHTABLE_SIZE", [resource], [size]),
        ],
        outputs=[found, size],
    )
    assert_agrees([main, filling], [main.feed()], device)


def test_a_variable_lives_in_a_session(device):
    model = runnel.load(write(*accumulator()), device=device)
    assert model.stateful
    assert [(info.name, info.shape) for info in [*model.inputs, *model.variables]] == [("x", (2,)), ("total", (2,))]
    with pytest.raises(runnel.InvalidStateError, match="session"):
        model.run(F32([1, 2]))
    one, other = model.session(), model.session()

    def add(session, **more):
        (total,) = session.run({"x": F32([1, 2]), **more}).values()
        return total.tolist()

    assert [add(one), add(one), add(other)] == [[11, 22], [12, 24], [11, 22]]
    assert one.state("total").tolist() == [12, 24]
    assert [add(one, total=F32([0, 0])), add(one)] == [[1, 2], [2, 4]]
    with pytest.raises(runnel.InvalidArgumentError, match="2 inputs were given"):
        one.run([F32([1, 2]), F32([1, 2])])
    with pytest.raises(runnel.InvalidArgumentError, match="is a variable"):
        one.carry(model.outputs[0].name, "total")
    one.reset()
    assert add(one) == [11, 22]


@pytest.mark.any_isa
def test_a_variable_that_nothing_changes_is_a_weight():
    resource, lookup = handle("bias")
    main = Graph([once(1), lookup, Op("READ_VARIABLE", [resource], [pair()])])
    model = runnel.load(write(main, initializer("bias", [10, 20])))
    assert not model.stateful
    np.testing.assert_equal(list(model.run().values()), [[10, 20]])


@pytest.mark.any_isa
def test_variables_survive_saving_and_choosing_outputs(tmp_path):
    content = write(*accumulator())
    runnel.load(content).save(tmp_path / "saved.runnel")
    inner = runnel.tflite.File(content).subgraphs[0].operators[2].outputs[0]
    for model, expected in [
        (runnel.load(tmp_path / "saved.runnel"), [12, 24]),
        (runnel.load(content, outputs=[f"t{inner}"]), [11, 22]),
    ]:
        session = model.session()
        session.run(F32([1, 2]))
        np.testing.assert_equal(list(session.run(F32([1, 2])).values()), [expected])


@pytest.mark.any_isa
def test_signatures_name_inputs_and_outputs_and_one_of_several_must_be_chosen():
    content = write(
        unary("NEG"), unary("SQUARE"), signatures={"negate": (["state"], ["state"]), "square": (["a"], ["b"])}
    )
    for signature in [None, "cube"]:
        with pytest.raises(runnel.InvalidArgumentError, match="negate, square"):
            runnel.load(content, signature=signature)
    model = runnel.load(content, signature="negate")
    assert model.signatures == ["negate", "square"]
    assert [(info.name, info.alias) for info in [*model.inputs, *model.outputs]] == [("state", "t0"), ("state", "t1")]
    np.testing.assert_equal(model.run({"state": F32([1, 2])}), {"state": [-1, -2]})
    np.testing.assert_equal(model.run({"t0": F32([1, 2])}, ["t1"]), {"t1": [-1, -2]})
    for name in ["b", "t1"]:
        np.testing.assert_equal(
            runnel.load(content, signature="square", outputs=[name]).run(F32([2, 3])), {name: [4, 9]}
        )


@pytest.mark.any_isa
def test_saving_keeps_every_signature_and_scale(tmp_path):
    codes = Graph([Op("DEQUANTIZE", [fed(np.int8([1, 5]), 0.5, 3)], [Tensor()])])
    source = tmp_path / "model.tflite"
    source.write_bytes(write(unary("NEG"), codes, signatures={"negate": (["a"], ["b"]), "decode": (["c"], ["d"])}))
    command("compile", source, "-o", tmp_path / "all.runnel")
    model = runnel.load(source, signature="negate")
    source.write_bytes(b"")
    pickle.loads(pickle.dumps(model)).save(tmp_path / "one.runnel")
    for path in [tmp_path / "all.runnel", tmp_path / "one.runnel"]:
        with pytest.raises(runnel.InvalidArgumentError, match="negate, decode"):
            runnel.load(path)
        np.testing.assert_equal(runnel.load(path, signature="negate").run(F32([1, 2])), {"b": [-1, -2]})
        decode = runnel.load(path, signature="decode")
        assert [(info.name, info.scale, info.zero_point) for info in decode.inputs] == [("c", 0.5, 3)]
        np.testing.assert_equal(decode.run(np.int8([1, 5])), {"d": [-1, 1]})


@pytest.mark.any_isa
def test_empty_and_repeated_names_become_unique():
    inputs = [fed(F32([n]), name=name) for n, name in enumerate(["", "x", "x", "x_1"])]
    total = Tensor(name="x")
    model = runnel.load(write(Graph([Op("ADD_N", inputs, [total])], outputs=[total, total, inputs[3]])))
    assert [info.name for info in model.inputs] == ["tensor_0", "x", "x_2", "x_1"]
    np.testing.assert_equal(model.run([tensor.fed for tensor in inputs]), {"x_3": [6], "x_3_1": [6], "x_1": [3]})


def test_free_sizes_change_from_run_to_run(device):
    x, shape, rows, sizes = (
        Tensor(shape=(1, 1, 2), fields={"shapeSignature": [-1, -1, 2]}),
        Tensor(I32, shape=(3,)),
        Tensor(I32),
        Tensor(I32, shape=(2,)),
    )
    first = Op("STRIDED_SLICE", [shape, ints(0), ints(1), ints(1)], [rows], options("StridedSlice", shrink_axis_mask=1))
    steps = [
        Op("SHAPE", [x], [shape], options("Shape", out_type=2)),
        first,
        Op("PACK", [rows, scalar(-1)], [sizes], options("Pack", values_count=2)),
    ]
    main = Graph([*steps, Op("RESHAPE", [x, sizes], [Tensor()])], [x])
    assert runnel.load(write(main)).inputs[0].shape == (None, None, 2)
    assert_agrees(
        [main], [[np.arange(2 * a * b, dtype=F32).reshape(a, b, 2)] for a, b in [(1, 1), (3, 2), (2, 5)]], device
    )


@pytest.mark.any_isa
def test_subgraphs_that_call_themselves_are_refused():
    main = Graph([Op("IF", [flag := fed([True]), flag], [Tensor(bool)], options("If"))])
    with pytest.raises(runnel.InvalidModelError, match="too deeply"):
        runnel.load(write(main))

"""The ai.onnx.ml domain."""

from collections import defaultdict
from itertools import product

import numpy as np

from operator_cases import Data, by_onnx_evaluator, case, checking, i64, text
from support import f32

data = Data()
normal = data.normal

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
TESTS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def ml(name, *inputs, **options):
    return case(f"ai.onnx.ml.{name}", *inputs, **options)


def floats(count):
    return normal(count).tolist()


def features():
    x = normal(3, 4)
    yield ml("ArrayFeatureExtractor", x[0], i64([3, 1]))
    yield ml("Binarizer", x, threshold=0.2)
    yield ml("Scaler", i64([[1, 2], [3, 4]]), offset=[0.5, 1.0], scale=[2.0, 3.0])
    for norm in ["MAX", "L1", "L2"]:
        yield ml("Normalizer", np.vstack([x, f32([0] * 4)]), norm=norm)
    yield ml("Imputer", f32([[np.nan, 1], [2, np.nan]]), imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan)
    yield ml("Imputer", i64([[-1, 1]]), imputed_value_int64s=[9], replaced_value_int64=-1)
    yield ml("FeatureVectorizer", x, normal(3, 2), inputdimensions=[3, 4])
    yield ml("OneHotEncoder", text([["b"], ["z"]]), cats_strings=["a", "b"])
    yield ml("OneHotEncoder", f32([4, 2]), cats_int64s=[2, 4], zeros=0)
    categories = {"cats_strings": ["a", "b"], "cats_int64s": [7, 9], "default_int64": -5, "default_string": "?"}
    classes = {"classes_strings": ["a", "b"], "default_int64": -5, "default_string": "?", "versions": {"ai.onnx.ml": 1}}
    for given in [text(["b", "c"]), i64([9, 1])]:
        yield ml("CategoryMapper", given, **categories)
        yield ml("LabelEncoder", given, **classes)
    yield ml(
        "LabelEncoder",
        f32([np.nan, 2, -0.0, 3]),
        keys_floats=[0.0, 2.0, np.nan],
        values_strings=["a", "b", "c"],
        versions={"ai.onnx.ml": 4},
    )


def maps():
    yield ml("ZipMap", normal(2, 3), classlabels_strings=["a", "b", "c"])
    yield ml("ZipMap", normal(2), classlabels_int64s=[4, 9])
    yield ml("DictVectorizer", {"b": 2.0, "z": 5.0, "a": 1.0}, string_vocabulary=["a", "c", "b"])
    yield ml("CastMap", {3: 1.5, 1: 2.5}, cast_to="TO_INT64")
    yield ml("CastMap", {3: 1.5, 1: 2.5, 9: 4.0}, map_form="SPARSE", max_map=5)


def linear_models():
    x = normal(9, 4)
    for transform in TRANSFORMS:
        weights = {"coefficients": floats(12), "intercepts": floats(3), "post_transform": transform}
        yield ml("LinearRegressor", x, targets=3, **weights)
        yield ml("LinearClassifier", x, classlabels_strings=["a", "b", "c"], outputs=2, **weights)
    yield ml(
        "LinearRegressor", data.uniform(0.1, 0.9, 5, 1), coefficients=[1.0], intercepts=[0.0], post_transform="PROBIT"
    )
    yield ml(
        "LinearClassifier",
        x,
        classlabels_ints=[3, 8],
        coefficients=floats(4),
        intercepts=[0.1],
        post_transform="LOGISTIC",
        outputs=2,
        expect=by_onnx_evaluator,
    )


def support_vector_machines():
    x = normal(9, 4)
    for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]:
        common = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": floats(24)}
        for one_class in [0, 1]:
            yield ml("SVMRegressor", x, n_supports=6, coefficients=floats(6), rho=[0.1], one_class=one_class, **common)
        for counts, calibrated in product([[2, 4], [2, 1, 3], [1, 2, 1, 2]], [False, True]):
            classes = len(counts)
            pairs = classes * (classes - 1) // 2
            calibration = {"prob_a": floats(pairs), "prob_b": floats(pairs)} if calibrated else {}
            yield ml(
                "SVMClassifier",
                x,
                vectors_per_class=counts,
                coefficients=floats(6 * (classes - 1)),
                rho=floats(pairs),
                classlabels_ints=list(range(5, 5 + classes)),
                outputs=2,
                **calibration,
                **common,
            )
    yield ml("SVMRegressor", x, n_supports=0, coefficients=floats(4), rho=[0.1], kernel_params=[0.0] * 3)


def forest(prefix, targets, tests, weights=(-1, 1)):
    """Eleven uneven trees on small whole numbers, so that thresholds are met exactly."""
    lists = defaultdict(list)

    def add(**fields):
        for name, value in fields.items():
            lists[name].append(value)

    for tree in range(11):
        count = 1 + 2 * int(data.integers(0, 9))
        for node in range(count):
            is_leaf = 2 * node + 2 >= count
            add(nodes_treeids=tree, nodes_nodeids=node, nodes_featureids=int(data.integers(0, 4)))
            add(
                nodes_modes="LEAF" if is_leaf else str(data.random.choice(tests)),
                nodes_values=float(data.integers(-2, 3)),
            )
            add(nodes_truenodeids=0 if is_leaf else 2 * node + 1, nodes_falsenodeids=0 if is_leaf else 2 * node + 2)
            add(nodes_missing_value_tracks_true=int(data.integers(0, 2)))
            for target in targets if is_leaf else []:
                vote = {"treeids": tree, "nodeids": node, "ids": target, "weights": float(data.uniform(*weights))}
                add(**{f"{prefix}_{name}": value for name, value in vote.items()})
    return lists


def forests():
    x = data.integers(-2, 3, 150, 4).astype(np.float32)
    x[::7, 1] = np.nan
    for aggregate, tests in product(["SUM", "AVERAGE", "MIN", "MAX"], [TESTS[:4], TESTS]):
        yield ml(
            "TreeEnsembleRegressor",
            x,
            n_targets=2,
            aggregate_function=aggregate,
            base_values=[0.5, -1.0],
            **forest("target", [0, 1], tests),
        )
    for rows in [x[:1], x[:0], x[:5].astype(np.float64)]:
        yield ml("TreeEnsembleRegressor", rows, n_targets=1, **forest("target", [0], TESTS))
    for transform in TRANSFORMS:
        yield ml(
            "TreeEnsembleClassifier",
            x,
            classlabels_strings=["a", "b", "c"],
            post_transform=transform,
            base_values=floats(3),
            outputs=2,
            **forest("class", [0, 1, 2], TESTS),
        )
    two = {"classlabels_int64s": [0, 1], "outputs": 2}
    yield ml("TreeEnsembleClassifier", x, **two, **forest("class", [0], TESTS, weights=(0, 1 / 11)))
    for base in [{}, {"base_values": [0.3]}]:
        yield ml("TreeEnsembleClassifier", x, post_transform="LOGISTIC", **base, **two, **forest("class", [0], TESTS))


test_features = checking(features())
test_maps = checking(maps())
test_linear_model = checking(linear_models())
test_support_vector_machine = checking(support_vector_machines())
test_forest = checking(forests())

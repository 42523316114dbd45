"""The models behind the golden files: trained on seeded synthetic rows, and each kept small."""

import json
from dataclasses import dataclass, field, replace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import treelite
import xgboost
from scipy import sparse
from sklearn import calibration, compose, ensemble, impute, model_selection, preprocessing
from sklearn.pipeline import make_pipeline
from treelite import model_builder

from deepwood import _native
from deepwood._sources.source import Tree

TOWNS = ["Oslo", "Lima", "Pune", "Accra", "Perth", "Kyoto"]
XGBOOST = {"n_estimators": 4, "max_depth": 4, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 4, "num_leaves": 12, "n_jobs": 1, "verbose": -1, "min_child_samples": 5}
CATBOOST = {"iterations": 8, "depth": 4, "thread_count": 1, "verbose": 0}
CATBOOST |= {"allow_writing_files": False}
FOREST = {"n_estimators": 3, "max_depth": 5, "random_state": 0}
MODELS = {}


@dataclass
class Golden:
    """`answers` gives the framework's, by the names of --output, for each of `rows`."""

    source: object  # what deepwood.pack takes, or a function that streams into a packer
    rows: list
    answers: object
    options: dict = field(default_factory=dict)
    layouts: tuple = ("blockset", "trex")


def golden(make):
    MODELS[make.__name__] = make
    return make


def table(rows=600, *, holes=True, towns=False, seed=0):
    """Rows, and a target that depends on every column."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(0, 9, rows).astype(float),
            "net income": random.lognormal(size=rows),
            "change": random.normal(size=rows) * random.integers(0, 2, rows),
        }
    )
    target = frame["age"] / 4 + np.log(frame["net income"]) + frame["change"]
    if towns:
        town, zone = random.integers(0, 6, rows), random.integers(0, 3, rows)
        frame["town"] = pd.Categorical.from_codes(town, TOWNS)
        frame["zone"] = pd.Categorical.from_codes(zone, [30, 10, 20])
        target += town % 2 * (2 + 2 * (frame["age"] > 4)) * (1 + zone % 2) - 1
    if holes:
        for place, name in enumerate(frame):
            frame.loc[place::13, name] = np.nan
            target[place::13] += 3 * (-1) ** place
    return frame, target.to_numpy()


def unseen(**options):
    return table(60, seed=1, **options)[0]


def classes(target, labels):
    return np.array(labels)[pd.qcut(target, len(labels), labels=False)]


def estimator(model, *rows, **options):
    def answers(given):
        if not hasattr(model, "predict_proba"):
            return {"score": model.predict(given)}
        return {"score": model.predict_proba(given), "label": model.predict(given)}

    return Golden(model, rows, answers, options)


def xgboost_model(settings, target_of=lambda target: target, rounds=4, **options):
    towns = "multi_strategy" not in settings
    frame, target = table(towns=towns)
    data = xgboost.DMatrix(frame, target_of(target), enable_categorical=True)
    booster = xgboost.train({"nthread": 1, "max_depth": 4} | settings, data, rounds)

    def answers(rows):
        rows = xgboost.DMatrix(rows, enable_categorical=True, **options)
        kinds = {"score": {}, "margin": {"output_margin": True}, "leaf": {"pred_leaf": True}}
        if towns:
            kinds["shap"] = {"pred_contribs": True}
        return {name: booster.predict(rows, **asked) for name, asked in kinds.items()}

    return Golden(booster, [unseen(towns=towns)], answers, options)


@golden
def xgboost_many_trees():
    settings = {"objective": "binary:logistic", "max_depth": 2, "eta": 0.02}
    return xgboost_model(settings, lambda target: target > 2, 260, missing=3)


@golden
def xgboost_dart():
    settings = {"objective": "count:poisson", "booster": "dart", "rate_drop": 0.5}
    return xgboost_model(settings, np.abs)


@golden
def xgboost_vector_leaves():
    settings = {
        "objective": "multi:softprob",
        "num_class": 3,
        "multi_strategy": "multi_output_tree",
    }
    return xgboost_model(settings, lambda target: classes(target, [0, 1, 2]))


@golden
def xgboost_hinge():
    return xgboost_model({"objective": "binary:hinge"}, lambda target: target > 2)


def lightgbm_model(settings, target_of=lambda target: target):
    frame, target = table(towns=True)
    settings = LIGHTGBM | {"min_data_per_group": 5} | settings
    booster = lightgbm.train(settings, lightgbm.Dataset(frame, target_of(target)))

    def answers(rows):
        kinds = {"score": {}, "margin": {"raw_score": True}, "leaf": {"pred_leaf": True}}
        if "linear_tree" not in settings:
            kinds["shap"] = {"pred_contrib": True}
        return {name: booster.predict(rows, **asked) for name, asked in kinds.items()}

    return Golden(booster, [unseen(towns=True)], answers)


@golden
def lightgbm_zero_as_missing():
    return lightgbm_model({"objective": "regression", "reg_sqrt": True, "zero_as_missing": True})


@golden
def lightgbm_linear_leaves():
    return lightgbm_model({"objective": "binary", "linear_tree": True}, lambda target: target > 2)


@golden
def lightgbm_softplus():
    return lightgbm_model({"objective": "cross_entropy_lambda"}, lambda target: target > 2)


def catboost_rows(frame):
    """CatBoost takes no missing category."""
    town = frame["town"].astype(object).fillna("Oslo").astype(str)
    return frame.assign(town=town, zone=frame["zone"].astype(float).fillna(10).astype(int))


def catboost_model(nan_mode):
    frame, target = table(towns=True)
    # With fewer than 200 iterations, it counts no combinations of columns.
    settings = CATBOOST | {"iterations": 200, "depth": 6, "one_hot_max_size": 3}
    model = catboost.CatBoostClassifier(
        **settings, nan_mode=nan_mode, cat_features=["town", "zone"], model_size_reg=0
    )
    model.fit(catboost_rows(frame), target > 2).shrink(20)
    rows = catboost_rows(unseen(towns=True))
    rows.loc[::7, "town"] = "Quito"

    def answers(given):
        return {
            "score": model.predict_proba(given)[:, 1],
            "margin": model.predict(given, "RawFormulaVal"),
            "leaf": model.calc_leaf_indexes(given),
        }

    return Golden(model, [rows], answers)


@golden
def catboost_counters():
    return catboost_model("Max")


@golden
def catboost_missing_below():
    return catboost_model("Min")


@golden
def forest_of_classes():
    frame, target = table(3000)
    model = ensemble.ExtraTreesClassifier(4, random_state=0)
    weights = np.random.default_rng(0).random(len(frame))
    model.fit(frame, classes(target, ["low", "mid", "high"]), weights)
    made = estimator(model, unseen(), workload="batch", sample=frame)
    return replace(made, answers=lambda x: made.answers(x) | {"leaf": model.apply(x)})


@golden
def forest_compressed():
    frame, target = table(1500)
    model = ensemble.RandomForestRegressor(4, random_state=0).fit(frame, target.round())
    return estimator(model, unseen(), compress=True)


@golden
def forest_of_one_column():
    """So many thresholds on one axis that its boxes take wide lanes."""
    given = np.random.default_rng(0).random((1000, 1), np.float32)
    model = ensemble.ExtraTreesRegressor(64, random_state=0)
    model.fit(given, given[:, 0].argsort().argsort() % 2)
    return replace(estimator(model, given[:200] + 3e-4, compress=True), layouts=("trex",))


@golden
def gradient_boosting():
    frame, target = table(holes=False)
    model = ensemble.GradientBoostingClassifier(**FOREST).fit(frame, target > 2)
    return estimator(model, unseen(holes=False))


@golden
def histogram_boosting():
    frame, target = table(towns=True)
    model = ensemble.HistGradientBoostingClassifier(max_iter=4)
    return estimator(model.fit(frame, classes(target, [1.0, 2.0, 4.0])), unseen(towns=True))


@golden
def isolation_forest():
    model = ensemble.IsolationForest(n_estimators=4, max_samples=32, random_state=0).fit(table()[0])
    return Golden(
        model, [unseen()], lambda x: {"score": model.score_samples(x), "label": model.predict(x)}
    )


@golden
def pipeline_steps():
    frame, target = table(towns=True)
    frame, rows = (f.astype({"town": object, "zone": float}) for f in (frame, unseen(towns=True)))
    rows.loc[::7, "town"] = "Quito"
    filled = impute.SimpleImputer
    steps = compose.make_column_transformer(
        (make_pipeline(filled(add_indicator=True), preprocessing.StandardScaler()), ["change"]),
        (make_pipeline(filled(), preprocessing.KBinsDiscretizer(4, encode="ordinal")), ["age"]),
        (make_pipeline(filled(), preprocessing.Binarizer(threshold=0.5)), ["change"]),
        (preprocessing.MinMaxScaler(clip=True), ["age"]),
        (preprocessing.FunctionTransformer(np.log), ["net income"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town"]),
        (preprocessing.OrdinalEncoder(), ["zone"]),
    )
    forest = ensemble.ExtraTreesClassifier(**FOREST | {"max_features": 2, "max_depth": 7})
    model = make_pipeline(steps, preprocessing.RobustScaler(), forest).fit(frame, target > 2)
    return estimator(model, rows)


@golden
def pipeline_of_logarithm_edges():
    frame, target = table(holes=False)
    logarithm = preprocessing.FunctionTransformer(np.log1p)
    model = make_pipeline(logarithm, lightgbm.LGBMRegressor(**LIGHTGBM))
    rows = unseen(holes=False).abs().to_numpy()
    return estimator(model.fit(frame.abs().to_numpy(), target), rows, rows.astype(np.float32))


@golden
def pipeline_of_logarithms():
    frame, target = table(holes=False)
    given = frame.abs().to_numpy() + 0.5
    logarithms = [(preprocessing.FunctionTransformer(f), [0, 1, 2]) for f in (np.log, np.log1p)]
    booster = lightgbm.LGBMRegressor(**LIGHTGBM, linear_tree=True, colsample_bytree=0.5)
    model = make_pipeline(compose.make_column_transformer(*logarithms), booster).fit(given, target)
    return estimator(model, unseen(holes=False).abs().to_numpy() + 0.5)


@golden
def pipeline_of_sparse_rows():
    frame, target = table(holes=False)
    voters = [
        ("xgboost", xgboost.XGBRegressor(**XGBOOST)),
        ("lightgbm", lightgbm.LGBMRegressor(**LIGHTGBM)),
        ("boosting", ensemble.GradientBoostingRegressor(**FOREST)),
    ]
    steps = compose.make_column_transformer(
        (preprocessing.StandardScaler(with_mean=False), [0, 1]),
        (preprocessing.OneHotEncoder(), [0]),
        ("passthrough", [2]),
        sparse_threshold=1,
    )
    voting = make_pipeline(preprocessing.MaxAbsScaler(), ensemble.VotingRegressor(voters))
    model = ensemble.VotingRegressor(
        [("dense", voting), ("sparse", make_pipeline(steps, xgboost.XGBRegressor(**XGBOOST)))]
    )
    rows = unseen(holes=False).to_numpy()
    return estimator(model.fit(frame.to_numpy(), target), rows, rows.astype(np.float32))


@golden
def pipeline_of_either_rows():
    frame, target = table(holes=False)
    model = make_pipeline(preprocessing.MaxAbsScaler(), xgboost.XGBRegressor(**XGBOOST))
    rows = unseen(holes=False).to_numpy()
    model.fit(sparse.csr_matrix(frame.to_numpy()), target)
    return estimator(model, rows, sparse.csr_matrix(rows))


@golden
def pipeline_of_mixed_types():
    frame, target = table()
    scaled = compose.make_column_transformer(
        (preprocessing.StandardScaler(), [0]), remainder="passthrough"
    )
    booster = lightgbm.LGBMRegressor(**LIGHTGBM)
    model = make_pipeline(scaled, preprocessing.RobustScaler(), booster).fit(frame.values, target)
    return estimator(model, unseen().to_numpy(), unseen().to_numpy(np.float32))


@golden
def pipeline_to_catboost():
    frame, target = table(towns=True)
    frame, rows = (catboost_rows(f)[["age", "zone"]] for f in (frame, unseen(towns=True)))
    steps = compose.make_column_transformer(
        (preprocessing.StandardScaler(), ["age"]),
        (preprocessing.OrdinalEncoder(dtype=int), ["zone"]),
    ).set_output(transform="pandas")
    booster = catboost.CatBoostRegressor(**CATBOOST, cat_features=(1,), one_hot_max_size=0)
    return estimator(make_pipeline(steps, booster).fit(frame, target), rows)


def calibrated(method, labels):
    frame, target = table()
    model = calibration.CalibratedClassifierCV(
        xgboost.XGBClassifier(**XGBOOST), method=method, cv=2
    )
    return model, frame, classes(target, labels)


@golden
def calibrated_isotonic():
    model, frame, labels = calibrated("isotonic", [0, 1, 2])
    return estimator(model.fit(frame, labels), unseen())


@golden
def calibrated_with_threshold():
    model, frame, labels = calibrated("sigmoid", [0, 1])
    model = model_selection.FixedThresholdClassifier(model, threshold=0.3)
    return estimator(model.fit(frame, labels), unseen())


@golden
def calibrated_by_temperature():
    model, frame, labels = calibrated("temperature", [0, 1])
    return estimator(model.fit(frame, labels), unseen())


@golden
def transformed_targets():
    frame, target = table()
    forest = ensemble.RandomForestRegressor(**FOREST)
    members = [
        (back.__name__, compose.TransformedTargetRegressor(forest, func=there, inverse_func=back))
        for there, back in [(np.log1p, np.expm1), (np.sqrt, np.square)]
    ]
    return estimator(ensemble.VotingRegressor(members).fit(frame, np.abs(target)), unseen())


@golden
def treelite_widths():
    """Stumps whose thresholds take each number of bytes; 70 columns, for tests of two bytes."""
    columns = 70
    builder = model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(columns, "kRegressor", False, 1, [1], (1, 1)),
        tree_annotation=model_builder.TreeAnnotation(columns, [0] * columns, [0] * columns),
        postprocessor=model_builder.PostProcessorFunc("identity"),
        base_scores=[0.5],
    )
    thresholds = np.array([0x4011223344556677 >> s << s for s in range(0, 64, 8)], np.uint64)
    thresholds = np.resize([0, *thresholds.view(np.float64)], columns)
    for column, threshold in enumerate(thresholds):
        builder.start_tree()
        builder.start_node(0)
        sides = {"default_left": column % 2 == 0, "left_child_key": 1, "right_child_key": 2}
        if column == 68:
            builder.categorical_test(
                column, category_list=[3, 70_000], category_list_right_child=True, **sides
            )
        else:
            builder.numerical_test(column, threshold, opname="<=", **sides)
        builder.end_node()
        for node, value in [(1, column / 7), (2, -column - 1)]:
            builder.start_node(node)
            builder.leaf(value)
            builder.end_node()
        builder.end_tree()
    model = builder.commit()
    rows = np.stack(
        [np.nextafter(thresholds, end) for end in (-np.inf, thresholds, np.inf, np.nan)]
    )
    rows[:3, 68] = [3, 4, 70_000]
    return Golden(model, [rows], lambda x: {"margin": treelite.gtil.predict(model, x)})


@golden
def built_head():
    """Steps that the pinned frameworks never write, so NumPy gives the answers."""
    leaves = np.array([[0, 0, 0], [0.75, -2, 0.25], [-1, 0.5, 2]])
    knots = [-1, 0, 2], [0.25, 5, 6]
    blend = {"op": "blend", "arguments": [*knots[0], *knots[1]], "count": 2}
    head = {
        "to_margin": [{"op": "sort"}, {"op": "expectiles"}, blend],
        "link": [{"op": "argmax"}],
    }

    def stream(packer: _native.Packer):
        description = {"columns": [{}], "forests": [{"base": [0, 0, 0]}], "head": head}
        packer.begin_model(json.dumps(description))
        shape = map(np.array, ([1, -1, -1], [2, -1, -1], [0, 0, 0], [0.5, 0, 0], [1, 0, 0]))
        packer.add_tree(Tree(*shape, np.array([2.0, 1, 1]), leaves))
        packer.end_model()

    def answers(rows):
        sums = np.sort(leaves[1 + (rows[:, 0] > 0.5)])
        sums[:, 1:] = 1e-6 + np.log1p(np.exp(sums[:, 1:]))
        margins = sums.cumsum(axis=1)
        margins[:, :2] = np.interp(margins[:, :2], *knots)
        return {"score": margins.argmax(axis=1), "margin": margins}

    return Golden(stream, [np.array([[0.0], [1], [np.nan]])], answers)

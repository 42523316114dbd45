"""Writes the fuzzers' seeds: a tiny file of each kind that we parse, from made-up rows."""

import gzip
import json
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import skl2onnx
import treelite
import xgboost
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, IsolationForest, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SEEDS = Path(__file__).parent / "seeds"
COUNT = 120
random = np.random.default_rng(1)
frame = pd.DataFrame(
    {
        "size": random.normal(size=COUNT).round(1),
        "age": random.integers(0, 9, COUNT).astype(float),
        "colour": pd.Categorical(random.choice(["red", "green", "blue", "grey"], COUNT)),
    }
)
numbers = frame[["size", "age"]].to_numpy(np.float32)
value = frame["size"] + frame["age"] / 4 + 2 * frame["colour"].isin(["red", "grey"])
label = pd.qcut(value, 3, labels=False)


def write_xgboost(folder: Path) -> None:
    small = {"n_estimators": 2, "max_depth": 2}
    mixed = xgboost.XGBRegressor(**small, enable_categorical=True, booster="dart")
    mixed.fit(frame, value).save_model(folder / "xgboost_dart.json")
    vector = xgboost.XGBClassifier(**small, multi_strategy="multi_output_tree")
    vector.fit(numbers, label).save_model(folder / "xgboost_vector.ubj")
    plain = xgboost.XGBClassifier(**small).fit(numbers, label > 0).get_booster()
    (folder / "xgboost.json.gz").write_bytes(gzip.compress(plain.save_raw("json"), mtime=0))


def write_lightgbm(folder: Path) -> None:
    small = {"num_leaves": 4, "min_data_in_leaf": 3, "min_data_per_group": 3, "verbose": -1}
    for name, target, more in [
        ("classes", label, {"objective": "multiclass", "num_class": 3}),
        ("linear", value, {"linear_tree": True}),
    ]:
        model = lightgbm.train(small | more, lightgbm.Dataset(frame, target), num_boost_round=2)
        model.save_model(folder / f"lightgbm_{name}.txt")


def write_catboost(folder: Path) -> None:
    small = {"iterations": 3, "depth": 2, "verbose": False, "allow_writing_files": False}
    counters = catboost.CatBoostClassifier(**small, cat_features=["colour"])
    counters.fit(frame, frame["colour"].isin(["red", "grey"]).astype(int))
    ragged = catboost.CatBoostRegressor(**small, grow_policy="Lossguide").fit(numbers, value)
    for name, model in [("counters", counters), ("ragged", ragged)]:
        path = folder / f"catboost_{name}.json"
        model.save_model(str(path), format="json")
        path.write_text(json.dumps(json.loads(path.read_text()), separators=(",", ":")))


def write_exchange_formats(folder: Path) -> None:
    forest = RandomForestClassifier(2, max_depth=3, random_state=1).fit(numbers, label)
    (folder / "forest.onnx").write_bytes(skl2onnx.to_onnx(forest, numbers).SerializeToString())
    steps = make_pipeline(SimpleImputer(), StandardScaler(), clone(forest)).fit(numbers, label)
    (folder / "pipeline.onnx").write_bytes(skl2onnx.to_onnx(steps, numbers).SerializeToString())
    isolation = IsolationForest(n_estimators=2, max_samples=8, random_state=1).fit(numbers)
    # Its trees need several cells of 512 bytes.
    deep = ExtraTreesRegressor(2, random_state=1).fit(numbers, value + np.arange(COUNT) / 1000)
    for name, model in [("forest", forest), ("isolation", isolation), ("deep", deep)]:
        treelite.sklearn.import_model(model).serialize(folder / f"{name}.treelite")


def write_rows(folder: Path) -> None:
    few = frame.head(4)
    few.to_csv(folder / "plain.csv", index=False)
    few.to_csv(folder / "bare.tsv", index=False, header=False, sep="\t")
    (folder / "plain.csv.gz").write_bytes(gzip.compress(few.to_csv().encode(), mtime=0))
    messy = 'Title\r\n\r\nColour;id;AGE;size\r\n"re""d";"a\nb";NA;1,5\r\nblue;=1; 3 ;-2e3\r\n'
    (folder / "messy.csv").write_bytes(messy.encode("utf-8-sig"))
    (folder / "sparse.svm").write_text("1 qid:3 0:1.5 2:1 # note\n0 1:4\n-1\n")
    np.save(folder / "rows.npy", np.ones((3, 3), np.float32))
    np.save(folder / "columns.npy", np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)))


if __name__ == "__main__":
    for kind in ["model", "rows"]:
        (SEEDS / kind).mkdir(parents=True, exist_ok=True)
    for write in [write_xgboost, write_lightgbm, write_catboost, write_exchange_formats]:
        write(SEEDS / "model")
    write_rows(SEEDS / "rows")

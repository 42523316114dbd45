"""Models of each framework, one table for all of them, and the command line's answers."""

import contextlib
import csv
import functools
import http.server
import io
import subprocess
import threading
import zlib

import numpy as np
import pandas as pd

import deepwood
from deepwood import _program

COLOURS = ["red", "NA", "02134", "écru", "it's", "teal"]
FEATURES = ["x", "colour", "count", "size", "flag", "price"]
CASES = ["binary", "classes", "regression", "hashed", "pipeline", "targets", "nameless"]


def table(rows=700):
    """Every kind of column, with missing values. `shop` is a category that no double holds."""
    random = np.random.default_rng(0)

    def with_gaps(values, dtype):
        return pd.Series(values, dtype=dtype).mask(random.random(rows) < 0.08)

    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "x": with_gaps(random.normal(size=rows), float),
            "colour": with_gaps(random.choice(COLOURS, rows), "str"),
            "count": with_gaps(random.integers(-50, 50, rows), "Int64"),
            "size": with_gaps(random.choice([30, 10, 20], rows), "Int64"),
            "flag": random.random(rows) < 0.5,
            "price": with_gaps(random.integers(-300, 300, rows) / 100, float),
            "shop": 2**60 + random.integers(4, size=rows),
            "town": random.choice(["Oslo", "", "NA"], rows),
        }
    )


TABLE = table()


def records(columns=None):
    """The table's rows in Python's own types, with None for what is missing."""
    frame = TABLE[columns or list(TABLE)].astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def _fit(name):
    """A fitted model, and the table's columns that it takes."""
    numbers = ["x", "count", "price"]
    X = TABLE[FEATURES].astype({"colour": "category", "count": float, "size": "category"})
    y = X[numbers].fillna(0).to_numpy() @ [1, 0.03, 1] + X["colour"].cat.codes % 3 + X["flag"]
    y = (y + X["size"].cat.codes % 2 * 2).to_numpy()
    kinds = np.array(['a "low" one', "mid", "über"])[np.searchsorted([1.5, 3.5], y)]
    if name in ("binary", "nameless"):
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=8, max_depth=4, enable_categorical=True, n_jobs=1)
        if name == "nameless":
            return model.fit(X[numbers].to_numpy(), y > 2), numbers
        return model.fit(X.astype({"size": float}), y > 2), FEATURES
    if name in ("classes", "regression"):
        from lightgbm import LGBMClassifier, LGBMRegressor

        options = {"n_estimators": 6, "min_data_per_group": 5, "n_jobs": 1, "verbose": -1}
        if name == "classes":
            return LGBMClassifier(**options).fit(X, kinds), FEATURES
        return LGBMRegressor(**options).fit(X, y), FEATURES
    if name == "hashed":
        from catboost import CatBoostRegressor

        columns = ["x", "shop", "town"]
        model = CatBoostRegressor(10, depth=3, thread_count=1, allow_writing_files=False)
        y = y + 3 * (TABLE["shop"] % 2) + 3 * (TABLE["town"] == "")
        return model.fit(TABLE[columns], y, cat_features=columns[1:], verbose=False), columns
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    forest = RandomForestClassifier(4, max_depth=5, random_state=0)
    if name == "targets":
        both = np.column_stack([kinds, np.where(y > 2, "yes", "no")])
        return forest.fit(X[numbers], both), numbers
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["colour"]), (StandardScaler(), ["x"])
    )
    return make_pipeline(steps, forest).fit(TABLE[["x", "colour"]], y > 2), ["x", "colour"]


def pack_linkless(path):
    """A classifier of one column, whose score for 1 is a margin well above 1."""
    from xgboost import XGBClassifier

    X = np.arange(100)[:, None] % 2
    deepwood.pack(XGBClassifier(n_estimators=20, objective="binary:logitraw").fit(X, X[:, 0]), path)
    return str(path)


@contextlib.contextmanager
def published(path):
    """A URL on loopback for whatever `path` holds, and a list of the requests so far."""
    requests = []

    class Ranges(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers["Range"])
            data = path.read_bytes()
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            start = int(first) if first else max(len(data) - int(last), 0)
            body = data[start : int(last) + 1 if first else None]
            self.send_response(206)
            self.send_header("ETag", f'"{zlib.crc32(data)}"')
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/m.wood", requests
        finally:
            server.shutdown()


class Case:
    def __init__(self, folder, name):
        model, self.columns = _fit(name)
        self.path = folder / f"{name}.wood"
        self.rows = folder / f"{name}.csv"
        # XGBoost before 3.4 loses the name that is not ASCII.
        deepwood.pack(model, self.path, unknown="missing" if name == "binary" else None)
        TABLE[self.columns].to_csv(self.rows, index=False)
        self._facts = deepwood.open(self.path).inspect()
        self.outputs = ["score", "margin", "leaf", "per-tree"]
        self.outputs += ["label"] if self._facts["targets"] else []
        self.outputs += ["shap"] if name in ("binary", "classes", "regression") else []
        self.expected = functools.cache(self._expected)

    def _expected(self, output):
        """The command line's answer for each row: a value, or a list of several."""
        command = [_program.PATH, "predict", self.path, self.rows, "--output", output, "--verbatim"]
        text = subprocess.run(command, capture_output=True, check=True).stdout.decode()
        _, *rows = csv.reader(io.StringIO(text))
        kind = self._facts["targets"][0]["type"] if output == "label" else None
        real = (lambda x: float(np.float32(x))) if "32" in self._facts["score_type"] else float
        read = {"text": str, "integer": int, "boolean": "true".__eq__, None: real}[kind]
        return [[*map(read, row)] if len(row) > 1 else read(row[0]) for row in rows]

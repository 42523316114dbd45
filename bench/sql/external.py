"""python -m bench.sql.external: the Python process that a database would call on instead.

It reads a pickle of (workload, database, table), and prints the sum and each stage's seconds.
"""

import importlib
import json
import pickle
import sqlite3
import sys
import time

import numpy as np

if __name__ == "__main__":
    workload, database, table = pickle.load(sys.stdin.buffer)
    framework = workload.recipe.framework
    importlib.import_module("sklearn.ensemble" if framework == "sklearn" else framework)
    marks = [time.perf_counter()]
    predict = workload.predictor(workload.load())
    marks.append(time.perf_counter())
    rows = np.array(sqlite3.connect(database).execute(f"SELECT * FROM {table}").fetchall(), "f4")
    marks.append(time.perf_counter())
    total = float(predict(rows).sum(dtype=np.float64))
    marks.append(time.perf_counter())
    print(json.dumps([total, *np.diff(marks)]))

"""Made tests/repo/golden/1, which must never change. A new format gets a new folder beside it.

PYTHONPATH=build/release/python python tests/repo/make_golden.py FOLDER
"""

import json
import sys
from pathlib import Path

import lightgbm
import numpy as np
from repo_cases import continued, numbers, only, with_trees
from sklearn.ensemble import RandomForestRegressor

from deepwood import repo


def main(folder):
    X, y = numbers(200, 4)
    rows, versions = X[:8].astype(np.float64), {}

    def add(name, model, **options):
        version = repo.add(folder / "repository", name, model, **options)
        predict = getattr(model, "inplace_predict", model.predict)
        versions[f"{name}@{version.version}"] = {
            "hash": version.hash,
            "tags": version.tags,
            "answers": predict(rows).tolist(),
        }

    # Loans that keep their places, from a version that is gone.
    for number, booster in enumerate(continued(X, y, [3, 5, 8], max_depth=3)):
        add("boosted", booster, tags=["prod"] * (number == 1))
    repo.remove(folder / "repository", "boosted@1")
    del versions["boosted@1"]

    # Parts with other offsets, slots and leaves, of which one is in T-REX.
    forests = []
    for seed, layout in enumerate(("blockset", "trex")):
        forest = RandomForestRegressor(2, random_state=seed)
        forests.append(forest.fit(only(X, [seed, 3]), np.round(y) + 0.1 * seed))
        add("forest", forest, layout=layout, block_size=512)
    add("forest", with_trees(forest, forests[1].estimators_ + forests[0].estimators_))
    repo.gc(folder / "repository")

    # A part with other raw columns, compressed, and known only to the catalogue's log.
    settings = {"linear_tree": True, "num_leaves": 4, "verbose": -1, "num_threads": 1}
    first = lightgbm.train(settings, lightgbm.Dataset(only(X, [2]), y), 1)
    add("linear", first, compress=True)
    second = lightgbm.train(settings, lightgbm.Dataset(X, y), 1, init_model=first)
    add("linear", second.shuffle_models(), compress=True, tags="stage")

    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(v)}" for name, v in versions.items())
    text = f'{{"rows": {json.dumps(rows.tolist())},\n"versions": {{\n{lines}\n}}}}\n'
    (folder / "expected.json").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

from pathlib import Path

import numpy as np

DEMO = Path(__file__).parents[2] / "tools/demo"


def test_the_demo_gives_the_scores_that_xgboost_gave(cli):
    scores = cli.predict(cli.pack(DEMO / "model.json"), DEMO / "rows.csv")
    expected = np.loadtxt(DEMO / "expected.csv", skiprows=1, dtype=np.float32)
    np.testing.assert_array_max_ulp(scores[:, 0].astype(np.float32), expected, 4)

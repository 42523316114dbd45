"""Trains the demo's model, and writes it beside this script with a few rows that it never saw.

The data is the Breast Cancer Wisconsin (Diagnostic) set that scikit-learn bundles. W. H. Wolberg,
W. N. Street and O. L. Mangasarian of the University of Wisconsin made and labelled it, and the UCI
Machine Learning Repository publishes it under CC BY 4.0. The model is no medical tool.
"""

from pathlib import Path

import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent
HELD_OUT = 8


def main() -> None:
    data = load_breast_cancer(as_frame=True)
    features = data.data.filter(like="mean ")
    malignant = 1 - data.target
    train, rows, labels, _ = train_test_split(
        features, malignant, test_size=HELD_OUT, stratify=malignant, random_state=0
    )
    booster = xgboost.train(
        {"objective": "binary:logistic", "max_depth": 3, "nthread": 1},
        xgboost.DMatrix(train, labels),
        num_boost_round=20,
    )
    booster.save_model(FOLDER / "model.json")
    rows.to_csv(FOLDER / "rows.csv", index=False)
    scores = booster.predict(xgboost.DMatrix(rows))
    (FOLDER / "expected.csv").write_text("score\n" + "".join(f"{score!s}\n" for score in scores))


if __name__ == "__main__":
    main()

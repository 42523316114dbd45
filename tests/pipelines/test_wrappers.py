"""The wrappers' cases that the random pipelines leave to chance, or do not draw."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from pipeline_fixtures import NUMBERS, TEXTS, assert_agree, classes, pack, people
from scipy import sparse
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.compose import TransformedTargetRegressor as Transformed
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from xgboost import XGBClassifier, XGBRegressor

import deepwood

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME, Y = people(missing=0)
X = FRAME[NUMBERS].to_numpy()
TWO, THREE = classes(Y, 2), classes(Y, 3)
WORDS = np.array(["low", "mid", "top"])
SMALL = {"n_estimators": 4, "random_state": 0}
FOREST = ensemble.RandomForestClassifier(**SMALL)
VALUES = ensemble.RandomForestRegressor(**SMALL)
BOOSTED = ensemble.GradientBoostingClassifier(**SMALL)
XGBOOST = XGBClassifier(**SMALL, n_jobs=1)
XGBOOST_VALUES = XGBRegressor(**SMALL, n_jobs=1)
LIGHTGBM = LGBMClassifier(**SMALL, n_jobs=1, verbose=-1)
CATBOOST = CatBoostClassifier(**SMALL, verbose=0, thread_count=1, allow_writing_files=False)
# The last fold alone holds the first class.
RARE = np.where(np.arange(len(Y)) >= len(Y) - 20, 0, THREE + 1)


def voting(*voters, **options):
    return ensemble.VotingClassifier(
        [(str(n), v) for n, v in enumerate(voters)], **{"voting": "soft"} | options
    )


CASES = {
    "isotonic in float32": (Calibrated(XGBOOST, method="isotonic", cv=2), TWO),
    "isotonic ties": (Calibrated(FOREST, method="isotonic", cv=4), WORDS[TWO]),
    "temperature of margins": (Calibrated(BOOSTED, method="temperature", cv=2), TWO),
    "temperature of chances": (Calibrated(FOREST, method="temperature", cv=2), THREE),
    "a fold that lacks a class": (Calibrated(FOREST, cv=KFold(2)), RARE),
    "a threshold that rows are on": (Fixed(FOREST, threshold=0.25), WORDS[TWO]),
    "the first class as positive": (Fixed(FOREST, threshold=0.25, pos_label="low"), WORDS[TWO]),
    "a threshold on margins": (
        Fixed(BOOSTED, threshold=0.1, response_method="decision_function", pos_label=0),
        TWO,
    ),
    "a threshold on a calibration": (Fixed(Calibrated(LIGHTGBM, cv=2), threshold=0.3), TWO),
    "one against one other": (OneVsRestClassifier(XGBOOST), WORDS[TWO]),
    "ties between the rest": (OneVsRestClassifier(FOREST), WORDS[THREE]),
    "several labels": (OneVsRestClassifier(BOOSTED), np.column_stack([TWO, THREE == 1])),
    "each framework votes": (voting(FOREST, XGBOOST, LIGHTGBM, CATBOOST, "drop"), WORDS[TWO]),
    "votes in float32": (voting(XGBOOST, XGBClassifier(n_estimators=2, n_jobs=1)), THREE),
    "calibrated votes": (Calibrated(voting(Calibrated(BOOSTED, cv=2), FOREST), cv=2), THREE),
    "outputs with text labels": (
        MultiOutputClassifier(BOOSTED),
        WORDS[np.column_stack([TWO, THREE])],
    ),
    "catboost's outputs": (MultiOutputClassifier(CATBOOST), np.column_stack([TWO, THREE == 1])),
    "a scaled target in float32": (
        Transformed(XGBOOST_VALUES, transformer=preprocessing.MinMaxScaler()),
        Y,
    ),
    "scaled targets": (
        Transformed(MultiOutputRegressor(VALUES), transformer=preprocessing.RobustScaler()),
        np.column_stack([Y, -Y]),
    ),
    "a root": (Transformed(VALUES, func=np.sqrt, inverse_func=np.square), Y[:, None] ** 2),
    "a search": (RandomizedSearchCV(BOOSTED, {"max_depth": [1, 2]}, n_iter=2, cv=2), THREE),
}


@pytest.mark.parametrize("case", CASES)
def test_wrappers(tmp_path, case):
    original, target = CASES[case]
    model = pack(original.fit(X, target), tmp_path)
    assert_agree(model, original, X, 1e-14)
    if hasattr(original, "classes_"):
        np.testing.assert_equal(model.classes_, original.classes_)


def test_the_program_gives_the_calibrated_labels(tmp_path, cli):
    inner = ensemble.RandomForestClassifier(**SMALL, class_weight={0: 1, 1: 30}, max_depth=3).fit(
        X, TWO
    )
    original = Calibrated(FrozenEstimator(inner), method="isotonic").fit(X, TWO)
    assert (original.predict(X) != inner.predict(X)).mean() > 0.1
    path = pack(original, tmp_path).path
    np.testing.assert_array_equal(cli.predict(path, X, "label")[:, 0], original.predict(X))
    np.testing.assert_array_equal(cli.predict(path, X), original.predict_proba(X))
    np.testing.assert_array_equal(cli.predict(path, X, "margin"), inner.predict_proba(X))
    cli.run("verify", path)


def test_each_voter_keeps_its_meaning_of_an_absent_entry(tmp_path):
    rows = sparse.csr_array(X)
    rows.data[::7] = 0
    original = voting(FOREST, XGBOOST, LIGHTGBM).fit(rows, TWO)
    assert_agree(pack(original, tmp_path), original, rows, 1e-15)


def test_voters_with_categories_of_their_own(tmp_path):
    rows = FRAME.replace({"Köln": "Koeln"}).astype(dict.fromkeys(TEXTS, "category"))
    histogram = ensemble.HistGradientBoostingClassifier(max_iter=4)
    catboost = CATBOOST.copy().set_params(cat_features=tuple(TEXTS))
    xgboost = XGBClassifier(**SMALL, n_jobs=1, enable_categorical=True)
    for original in (voting(xgboost, LIGHTGBM, histogram, catboost), Calibrated(xgboost, cv=2)):
        assert_agree(pack(original.fit(rows, TWO), tmp_path), original, rows, 1e-15)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("target", [TWO, THREE], ids=["two", "three"])
def test_calibrated_xgboost_has_the_same_bits(tmp_path, method, target):
    original = Calibrated(XGBClassifier(n_estimators=30, n_jobs=1), method=method, cv=2)
    assert_agree(pack(original.fit(X, target), tmp_path), original, X)


REFUSED = {
    "hard voting": (voting(FOREST, BOOSTED, voting="hard"), TWO),
    "OneVsOneClassifier": (OneVsOneClassifier(FOREST), THREE),
    "refit=False": (RandomizedSearchCV(FOREST, {}, n_iter=1, cv=2, refit=False), TWO),
    "PowerTransformer": (Transformed(VALUES, transformer=preprocessing.PowerTransformer()), Y),
    "inverse_func sinh": (Transformed(VALUES, func=np.arcsinh, inverse_func=np.sinh), Y),
}


@pytest.mark.parametrize("message", REFUSED)
def test_others_are_refused_by_name(tmp_path, message):
    original, target = REFUSED[message]
    with pytest.raises(deepwood.UnsupportedError, match=message):
        pack(original.fit(X, target), tmp_path)


def test_a_calibrated_forest_is_not_cut(tmp_path):
    with pytest.raises(deepwood.ArgumentError, match="iterations"):
        pack(Calibrated(FOREST, cv=2).fit(X, TWO), tmp_path, iterations=2)

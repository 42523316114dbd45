"""Seeded random pipelines and wrappers around every supported forest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, model_selection, preprocessing
from sklearn import feature_selection as selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from xgboost import XGBClassifier, XGBRegressor

_SMALL = {"n_estimators": 6, "random_state": 0}
_CATBOOST = {"depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
# The regressor, the classifier and their options.
_FORESTS: dict[str, tuple[Any, Any, dict[str, Any]]] = {
    "RandomForest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, _SMALL),
    "ExtraTrees": (ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier, _SMALL),
    "GradientBoosting": (
        ensemble.GradientBoostingRegressor,
        ensemble.GradientBoostingClassifier,
        _SMALL,
    ),
    "HistGradientBoosting": (
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        {"max_iter": 6, "random_state": 0},
    ),
    "XGBoost": (XGBRegressor, XGBClassifier, _SMALL | {"n_jobs": 1}),
    "LightGBM": (LGBMRegressor, LGBMClassifier, _SMALL | {"n_jobs": 1, "verbose": -1}),
    "CatBoost": (CatBoostRegressor, CatBoostClassifier, _SMALL | _CATBOOST),
}
# Seed n has wrapper n modulo their number. Each names its target.
WRAPPERS = [
    ("plain", "value"),
    ("plain", "two"),
    ("plain", "three"),
    ("calibrated", "two"),
    ("calibrated", "three"),
    ("frozen", "two"),
    ("fixed threshold", "two"),
    ("tuned threshold", "two"),
    ("transformed target", "value"),
    ("multi-output", "values"),
    ("multi-output", "labels"),
    ("one-vs-rest", "three"),
    ("voting", "three"),
    ("voting", "value"),
    ("search", "two"),
]


class Maker:
    """Draws one model. `frame` has all the rows that it will meet, and `target` a number each."""

    def __init__(self, seed: int, frame: Any, target: Any) -> None:
        self._random = np.random.default_rng(seed)
        self._frame = frame
        self.wrapper, self._goal = WRAPPERS[seed % len(WRAPPERS)]
        self._classifies = not self._goal.startswith("value")
        self._numbers = list(frame.select_dtypes("number"))
        self.closed: set[str] = set()  # the columns in which some encoder refuses a new category
        self.forests: list[str] = []
        # A little noise splits a target of two values into three classes.
        noisy = target + self._random.normal(size=len(target)) * target.std() / 10
        shares = noisy.argsort().argsort() / len(noisy)
        two, three = (shares > 0.6).astype(int), (shares * 3).astype(int)
        self._target = {
            "value": noisy - noisy.min() + 1,
            "values": np.column_stack([noisy, shares]),
            "two": two,
            "three": three,
            "labels": np.column_stack([two, three]),
        }[self._goal]

    def _one_of(self, *options: Any) -> Any:
        return options[self._random.integers(len(options))]

    def _coin(self) -> bool:
        return bool(self._one_of(False, True))

    def _scaler(self, *, sparse: bool = False) -> Any:
        centres = not sparse and self._coin()
        return self._one_of(
            preprocessing.StandardScaler(with_mean=centres),
            preprocessing.MaxAbsScaler(),
            preprocessing.RobustScaler(with_centering=centres),
            *[preprocessing.MinMaxScaler((-1, 3), clip=self._coin())] * (not sparse),
        )

    def _number_steps(self, columns: Sequence[str], *, imputes: bool) -> Any:
        steps: list[Any] = []
        least = self._frame[columns].min().min()
        if least >= 0 and self._coin():
            function = self._one_of(np.log, np.log1p) if least > 0 else np.log1p
            steps.append(
                preprocessing.FunctionTransformer(function, feature_names_out="one-to-one")
            )
        if imputes := imputes or self._coin():
            strategy = self._one_of("mean", "median", "most_frequent", "constant")
            steps.append(SimpleImputer(strategy=strategy, add_indicator=self._coin()))
        if self._coin():
            steps.append(self._scaler())
        if imputes and self._random.random() < 0.3:
            bins = preprocessing.KBinsDiscretizer(
                self._one_of(3, 9),
                encode=self._one_of("ordinal", "onehot-dense", *["onehot"] * self._sparse),
                strategy=self._one_of("uniform", "quantile"),
            )
            steps.append(self._one_of(bins, bins, preprocessing.Binarizer(threshold=0.3)))
        plain = preprocessing.FunctionTransformer(feature_names_out="one-to-one")
        return make_pipeline(*steps) if steps else self._one_of("passthrough", plain)

    def _category_steps(self, columns: Sequence[str], *, imputes: bool) -> Any:
        rare = self._one_of({}, {}, {"min_frequency": 10}, {"max_categories": 5})
        one_hot = {"sparse_output": self._sparse, "dtype": self._one_of(np.float64, np.float32)}
        if self._random.random() < 0.15:
            self.closed.update(columns)
            known = [sorted(self._frame[column].dropna().unique()) for column in columns]
            strict = self._one_of(
                preprocessing.OneHotEncoder(categories=known, drop="if_binary", **one_hot),
                preprocessing.OrdinalEncoder(categories=known),
            )
            return make_pipeline(SimpleImputer(strategy="most_frequent"), strict)
        gap = -1 if imputes else self._one_of(np.nan, -1)
        target_type = "auto" if self._classifies else "continuous"
        encoder = self._one_of(
            preprocessing.OneHotEncoder(handle_unknown="ignore", **one_hot, **rare),
            preprocessing.OneHotEncoder(
                handle_unknown="infrequent_if_exist", drop="first", **one_hot, **rare
            ),
            preprocessing.OrdinalEncoder(
                handle_unknown="use_encoded_value",
                unknown_value=gap,
                encoded_missing_value=self._one_of(gap, -2),
                **rare,
            ),
            preprocessing.TargetEncoder(target_type=target_type, cv=2),
        )
        imputer = SimpleImputer(strategy=self._one_of("most_frequent", "constant"))
        return make_pipeline(imputer, encoder) if self._coin() else encoder

    def _pipeline(self, wrap: Callable[[Any], Any] = lambda forest: forest) -> Any:
        # MultiOutputClassifier cannot join the labels that CatBoost gives.
        name = self._one_of(*(n for n in _FORESTS if (n, self._goal) != ("CatBoost", "labels")))
        self.forests.append(name)
        *kinds, options = _FORESTS[name]
        self._sparse = name != "HistGradientBoosting" and self._coin()
        selects = self._random.random() < 0.3
        imputes = selects or name == "GradientBoosting" or (self._sparse and "Boost" not in name)
        numbers = self._random.permutation(self._numbers).tolist()
        # A column of numbers can be a category, or have no part at all.
        spare = [numbers.pop()] if self._coin() else []
        texts = [c for c in self._random.permutation(self._frame.columns) if c not in self._numbers]
        groups = [
            (steps(columns, imputes=imputes), columns)
            for steps, every in ((self._number_steps, numbers), (self._category_steps, texts))
            for columns in (list(map(str, every[::2])), list(map(str, every[1::2])))
            if columns
        ]
        if spare and self._coin():
            groups.append((self._category_steps(spare, imputes=imputes), spare))
        columns = ColumnTransformer(
            [(f"group{n}", *group) for n, group in enumerate(groups)],
            remainder="drop" if imputes else self._one_of("drop", "passthrough"),
            sparse_threshold=1.0 if self._sparse else 0,
        )
        steps = [columns] + [self._scaler(sparse=self._sparse)] * self._coin()
        if selects:
            score = selection.f_classif if self._classifies else selection.f_regression
            best = selection.SelectPercentile(score, percentile=70)
            steps.append(self._one_of(best, selection.VarianceThreshold()))
        forest = kinds[self._classifies](**options)
        return Pipeline([(f"step{n}", step) for n, step in enumerate([*steps, wrap(forest)])])

    def _wrapped(self, wrap: Callable[[Any], Any]) -> Any:
        """The wrapper goes around the whole pipeline, or around its forest."""
        return wrap(self._pipeline()) if self._coin() else self._pipeline(wrap)

    def fit(self, rows: int) -> Any:
        """On the first so many rows."""
        X, y = self._frame.iloc[:rows], self._target[:rows]
        method = self._one_of("sigmoid", "isotonic", "isotonic", "temperature")
        label = self._one_of(0, 1)
        match self.wrapper:
            case "calibrated":
                options = {"method": method, "cv": 2, "ensemble": self._coin()}
                model = self._wrapped(lambda inner: CalibratedClassifierCV(inner, **options))
            case "frozen":
                frozen = FrozenEstimator(self._pipeline().fit(X[::2], y[::2]))
                model = CalibratedClassifierCV(frozen, method=method, cv=2)
            case "fixed threshold":
                fixed = model_selection.FixedThresholdClassifier
                threshold = self._one_of("auto", 1 / 3)
                model = self._wrapped(
                    lambda inner: fixed(inner, threshold=threshold, pos_label=label)
                )
            case "tuned threshold":
                tuned = model_selection.TunedThresholdClassifierCV
                model = self._wrapped(
                    lambda inner: tuned(inner, cv=0.3, thresholds=9, random_state=0)
                )
            case "transformed target":
                way = self._one_of(
                    {"func": np.log, "inverse_func": np.exp},
                    {"func": np.log1p, "inverse_func": np.expm1},
                    {"transformer": self._scaler()},
                )
                model = self._wrapped(lambda inner: TransformedTargetRegressor(inner, **way))
            case "multi-output":
                each = MultiOutputClassifier if self._classifies else MultiOutputRegressor
                model = each(self._pipeline())
            case "one-vs-rest":
                model = self._wrapped(OneVsRestClassifier)
            case "voting":
                voters = [(name, self._pipeline()) for name in "abc"]
                weights = self._one_of(None, [2, 1, 0.7])
                model = ensemble.VotingRegressor(voters, weights=weights)
                if self._classifies:
                    model = ensemble.VotingClassifier(voters, voting="soft", weights=weights)
            case "search":
                model = model_selection.GridSearchCV(self._pipeline(), {"memory": [None]}, cv=2)
            case _:
                model = self._pipeline()
        return model.fit(X, y)

"""Whole scikit-learn pipelines: whether they agree, and how fast they score a data frame."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import product, records
from bench.agreement import PEER_TOLERANCE, DisagreementError, count_differences, require_exact
from bench.config import Config
from bench.peers.pipelines import PIPELINE_PEERS, PipelinePeer
from bench.report import VERDICT, Target, bullets, duration, paragraphs, table
from bench.suites.suite import Suite
from bench.timing import best_seconds, progress

# Each has its target in its first column. The credits are in docs/benchmarks.md.
_STEMS = {"adult": "adult", "diamonds": "diamonds", "flights": "nycflights13"}
_NO_DATA = (
    "Skipped: it needs --data, with " + ", ".join(f"{s}.csv.gz" for s in _STEMS.values()) + "."
)
_SEEDS = 200
_RANDOM_ROWS = 1500
_TRAINING_ROWS = 10_000
_BATCH_ROWS = 10_000
_FORESTS = {"forest": "random forest, 100 trees", "xgb6": "XGBoost, 300 trees of depth 6"}


def _read(folder: Path, name: str, rows: int) -> tuple[Any, Any]:
    """The columns as pandas reads them, and the target."""
    import pandas as pd

    frame = pd.read_csv(folder / f"{_STEMS[name]}.csv.gz")
    frame = frame.dropna(subset=frame.columns[:1]).sample(rows, random_state=0, ignore_index=True)
    target = frame.pop(frame.columns[0]).to_numpy(np.float64)
    # These give a flight's delay away.
    return frame.drop(columns=["arr_time", "air_time"], errors="ignore"), target


def _run_random(config: Config) -> str:
    if config.data is None:
        return _NO_DATA
    product.package(config)
    from bench.pipeline_agreement import Outcome, compare
    from bench.random_pipelines import WRAPPERS

    data = [_read(config.data, name, _RANDOM_ROWS) for name in _STEMS]
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for seed in range(_SEEDS):
        try:
            outcome = compare(seed, *data[seed // len(WRAPPERS) % len(data)], config.cache)
        except DisagreementError as error:
            raise DisagreementError(f"the pipeline of seed {seed}: {error}") from None
        outcomes[outcome.wrapper].append(outcome)
    rows = [
        [
            wrapper,
            str(len(own)),
            f"{sum(outcome.rows for outcome in own):,}",
            f"{sum(outcome.on_thresholds for outcome in own):,}",
            *(
                f"{max((o.error for o in own if o.has_float32 == narrow), default=0):.0e}".replace(
                    "0e+00", "0"
                )
                for narrow in (False, True)
            ),
        ]
        for wrapper, own in outcomes.items()
    ]
    header = ["Wrapper", "Models", "Rows", "On a threshold", "Largest error", "With XGBoost"]
    return paragraphs(table(header, rows), "Every label is the same as scikit-learn's.")


def _fit(frame: Any, target: Any, forest: str) -> Any:
    import xgboost
    from sklearn import compose, ensemble, impute, pipeline, preprocessing

    numbers = list(frame.select_dtypes("number"))
    texts = [name for name in frame if name not in numbers]
    columns = compose.make_column_transformer(
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), numbers),
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
    )
    if forest == "xgb6":
        last = xgboost.XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1, n_jobs=1)
    else:
        last = ensemble.RandomForestRegressor(
            100, min_samples_leaf=5, max_features=0.3, random_state=0
        )
    return pipeline.make_pipeline(columns, last).fit(frame, target)


def _models(config: Config) -> Iterator[tuple[str, str, Path]]:
    for name in _STEMS:
        for forest in _FORESTS:
            if fnmatch(f"{name}-{forest}", config.models):
                yield name, forest, config.cache / f"pipeline-{name}-{forest}.pickle"


def _peers(config: Config) -> list[PipelinePeer]:
    return [p for p in PIPELINE_PEERS if config.peers is None or p.package in config.peers]


def _prepare_speed(config: Config) -> None:
    if config.data is None:
        return
    for name, forest, path in _models(config):
        if not records.read(path):
            progress(f"training {path.stem}")
            frame, target = _read(config.data, name, _TRAINING_ROWS + _BATCH_ROWS)
            # Neither peer takes missing text.
            frame = frame.fillna(dict.fromkeys(frame.select_dtypes(exclude="number"), "?"))
            # Each would make thousands of dense columns of a tail number.
            frame = frame.drop(columns="tailnum", errors="ignore")
            fitted = _fit(frame[:_TRAINING_ROWS], target[:_TRAINING_ROWS], forest)
            path.write_bytes(pickle.dumps((fitted, frame[_TRAINING_ROWS:].copy())))
            records.write(path, {"rows": _TRAINING_ROWS})
        fitted, rows = pickle.loads(path.read_bytes())
        product.package(config).pack(fitted, path.with_suffix(".wood"))
        for peer in _peers(config):
            if records.read(made := path.with_suffix(f".{peer.package}")).get("made"):
                continue
            try:
                peer.convert(fitted, rows, made)
                records.write(made, {"made": True})
            except Exception as error:  # a peer may lack anything
                records.write(made, {"failure": f"{type(error).__name__}: {error}"[:200]})


def _run_speed(config: Config) -> str:
    if config.data is None:
        return _NO_DATA
    batches: list[list[str]] = []
    singles: list[list[str]] = []
    notes = []
    for name, forest, path in _models(config):
        title = f"{name}, {_FORESTS[forest]}"
        fitted, rows = pickle.loads(path.read_bytes())
        ours = product.package(config).open(path.with_suffix(".wood"), threads=1).predict
        expected = fitted.predict(rows)
        require_exact(title, ours(rows), expected)
        engines = {"deepwood": ours, "scikit-learn": fitted.predict}
        for peer in _peers(config):
            made = path.with_suffix(f".{peer.package}")
            if failure := records.read(made).get("failure"):
                notes.append(f"{peer.name} cannot take {title}: {failure}")
                continue
            engines[peer.name] = peer.load(made)
            if count := count_differences(engines[peer.name](rows), expected, PEER_TOLERANCE):
                notes.append(f"{peer.name} differs from scikit-learn on {count:,} rows of {title}.")
        for given, lines in ((rows, batches), (rows[:1], singles)):
            times = {
                engine: best_seconds(partial(score, given), seconds=0.2) / len(given)
                for engine, score in engines.items()
            }
            cells = [duration(times[e]) if e in times else "" for e in _ENGINES]
            rival = min((times[p.name] for p in PIPELINE_PEERS if p.name in times), default=None)
            cells += Target(10).judge(times["scikit-learn"] / times["deepwood"])
            cells += Target(5).judge(rival / times["deepwood"]) if rival else []
            lines.append([title, *cells])
    header = [
        "Pipeline",
        *_ENGINES,
        "Over scikit-learn",
        *VERDICT[1:],
        "Over the faster peer",
        *VERDICT[1:],
    ]
    return paragraphs(
        f"For a row, in a DataFrame of {_BATCH_ROWS:,}:",
        table(header, batches),
        "For a DataFrame of one row:",
        table(header, singles),
        bullets(notes),
    )


_ENGINES = ["deepwood", "scikit-learn", *(peer.name for peer in PIPELINE_PEERS)]

RANDOM = Suite(
    "random-pipelines",
    f"{_SEEDS} pipelines and wrappers against scikit-learn",
    lambda config: None,
    _run_random,
)
SPEED = Suite("pipeline", "a whole pipeline from a pandas DataFrame", _prepare_speed, _run_speed)

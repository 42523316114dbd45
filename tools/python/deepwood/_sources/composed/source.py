"""Packs a pipeline or a wrapper as one model, whose members are the forests inside it."""

import json
import logging
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import joblib
import numpy as np
import sklearn

from ... import _native, _probes
from ..._errors import ArgumentError, BadModelError, UnsupportedError
from ..._interface import METHODS, Interface, Recipe
from .. import recognise_forest
from ..source import Choices, Source, find_base, require_fitted
from . import logarithms, probes, steps, wrappers
from .calibration import Calibrated
from .graph import Graph, Sparse, Table
from .parts import Member, Part
from .program import Program

_WRAPPERS: dict[str, Any] = {
    "CalibratedClassifierCV": Calibrated,
    "FixedThresholdClassifier": wrappers.Thresholded,
    "TunedThresholdClassifierCV": wrappers.Thresholded,
    "TransformedTargetRegressor": wrappers.TransformedTarget,
    "MultiOutputRegressor": wrappers.MultiOutput,
    "MultiOutputClassifier": wrappers.MultiOutput,
    "OneVsRestClassifier": wrappers.OneVsRest,
    "VotingClassifier": wrappers.Voting,
    "VotingRegressor": wrappers.Voting,
}
# These answer as the estimator in that attribute does.
_HOLDERS = {
    "Pipeline": "_final_estimator",
    "FrozenEstimator": "estimator",
    "BaseSearchCV": "best_estimator_",
    "RFE": "estimator_",
}
_BASES = [("sklearn", name) for name in (*_WRAPPERS, *_HOLDERS)]


def is_composed(model: Any) -> bool:
    return find_base(model, _BASES, METHODS) is not None


class Composed(Source):
    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(model, choices)
        self._names, self._columns = _input_of(model)
        self._trace("as_rows")
        if self._graph.refuses_sparse:
            self._trace("never")
        if choices.iterations is not None and not self._is_bare():
            raise ArgumentError(
                f"iterations cannot cut the forests in a {self.name}, whose answers were fitted "
                "to them as they are"
            )

    def _trace(self, sparse: Sparse) -> None:
        self._graph = Graph(self._columns)
        self._takes_sparse = sparse == "as_rows"
        self._members: list[Member] = []
        self._steps: list[Any] = []  # ahead of the member, if there is just one
        self._root = self._follow(self.model, self._graph.rows(sparse))

    def _follow(self, model: Any, table: Table) -> Part:
        base = find_base(model, _BASES, METHODS)
        if base is None:
            source = recognise_forest(model, Choices(self.choices.iterations))
            first = self._members[-1].columns.places[-1] + 1 if self._members else 0
            self._members.append(Member(source, table, len(self._members), first))
            return self._members[-1]
        name = base[1]
        if name in _WRAPPERS:
            # That one needs no fitting, if its estimator has had it.
            if name != "FixedThresholdClassifier":
                require_fitted(model)
            part: Part = _WRAPPERS[name](model, lambda inner: self._follow(inner, table))
            return part
        _require_refit(model)
        ahead = [step for _, step in model.steps[:-1]] if name == "Pipeline" else []
        for step in ahead + [model] * (name == "RFE"):
            table = steps.trace(self._graph, step, table)
            self._steps.append(step)
        return self._follow(getattr(model, _HOLDERS[name]), table)

    def _is_bare(self) -> bool:
        """Whether its answers are one forest's own."""
        return isinstance(self._root, Member)

    def add_to(self, packer: _native.Packer) -> None:
        packer.begin_model(json.dumps(self._describe()))
        for member in self._members:
            member.source.add_to(packer)
        packer.end_model()

    def _describe(self) -> dict[str, Any]:
        hashed = self._hashed_columns()
        columns = [
            {"name": name, "unknown": self.choices.unknown or "other"}
            | ({"coding": "hash"} if column in hashed else {})
            for column, name in enumerate(self._names or [""] * self._columns)
        ]
        rules: dict[str, Any] = {"absent": "zero" if self._takes_sparse else "refused"}
        if self.choices.missing is not None:
            rules["missing_marker"] = self.choices.missing
        logarithms.tabulate(self._graph, self._members)
        pipeline, values = self._graph.describe()
        head, scores, labels = self._head
        members = [
            {
                "features": [values[f.value] for f in member.table.features],
                "sparse": member.table.sparse,
                "links_scores": self._is_bare() or member.number in scores.linked,
                "links_labels": member.number in labels.linked,
            }
            for member in self._members
        ]
        return pipeline | {
            "keys": max(member.source.keys for member in self._members),
            "columns": columns,
            "input": rules | {"arrays_hold_codes": False},
            "members": members,
            "head": head,
            "properties": {
                "framework": "scikit-learn",
                "framework_version": sklearn.__version__,
                "estimator": self.name,
                "forests": ", ".join(dict.fromkeys(m.source.name for m in self._members)),
            },
        }

    def _hashed_columns(self) -> set[int | None]:
        """Those that CatBoost may get as text: no step has taken them for numbers."""
        graph = self._graph
        hashed = probes.hashed_columns(graph, self._members)
        for transform in graph.transforms:
            given = transform.arguments
            if given and not any(isinstance(x, str) for x in given) and given[-1] == given[-1]:
                hashed.discard(probes.source_column(graph, transform.of))
        return hashed

    @cached_property
    def _head(self) -> tuple[dict[str, Any], Program, Program]:
        """Its description, and the programs that give scores and labels."""
        width = self._members[-1].columns.places[-1] + 1
        scores, labels = Program(width), Program(width)
        if self._is_bare():
            return {}, scores, labels
        classifies = hasattr(self.model, "classes_")
        method = "predict" if not classifies else "predict_proba"
        if not hasattr(self.model, method):
            raise UnsupportedError(f"this {self.name} has no {method}, which is not supported")
        answer = self._root.respond(scores, method)
        scores.finish(answer)
        self._score_type = np.dtype(np.float32 if answer.float32 else np.float64)
        head: dict[str, Any] = {"link": scores.steps}
        if classifies:
            columns, head["targets"] = self._root.decide(labels)
            labels.finish(columns)
            if (labels.steps, labels.linked) != (scores.steps, scores.linked):
                head |= {"labels_from_margins": True, "to_label": labels.steps}
        if answer.float32 and all(step["in_float32"] for step in scores.steps + labels.steps):
            head["arithmetic"] = "float32"
        return head, scores, labels

    def amendment(self) -> dict[str, Any]:
        return self._members[0].source.amendment() if self._is_bare() else {}

    def interface(self) -> Interface:
        own = self._members[0].source.interface() if self._is_bare() else self._wrapper_interface()
        return own._replace(routes=self._graph.routes())

    def _wrapper_interface(self) -> Interface:
        head = self._head[0]
        narrow = any(member.source.float32 for member in self._members)
        # A calibration magnifies the last bits in which two libraries' exp() differ.
        tolerance = 1e-5 if narrow else 1e-11
        outer = self._root.model
        several = (
            isinstance(self._root, wrappers.MultiOutput)
            and type(self._root) is not wrappers.OneVsRest
        )
        scores = Recipe("score", self._score_type.str)
        if "targets" not in head:
            flat = not several and getattr(outer, "_training_dim", 1) == 1
            return Interface({"predict": scores._replace(flat=flat)}, tolerance=tolerance)
        classes = outer.classes_
        flat = not several and not getattr(outer, "multilabel_", False)
        dtype = np.result_type(*classes) if several else classes.dtype
        methods = {
            "predict": Recipe("label", dtype.str, flat),
            "predict_proba": scores._replace(finish="split" if several else None),
        }
        if hasattr(outer, "decision_function"):
            width = self._members[-1].columns.places[-1] + 1
            methods["decision_function"] = Recipe("margin", flat=width == 1)
        return Interface(methods, classes, tolerance=tolerance)

    def answers(self, rows: Any) -> dict[str, Any]:
        if rows is None:
            return {}
        # Threads would add a forest's trees in any order.
        with joblib.parallel_config(backend="sequential"):
            found = {}
            if self._is_bare():
                given = rows
                for step in self._steps:
                    given = step.transform(given) if hasattr(step, "transform") else given
                found = self._members[0].source.answers(given)
            if self.choices.iterations is None:
                found |= {
                    name: getattr(self.model, name)(rows) for name in self.interface().methods
                }
        return {name: a.toarray() if hasattr(a, "toarray") else a for name, a in found.items()}

    def space(self, *, every_tree: bool = False) -> _probes.Space:
        pools = probes.pools(self._graph, self._members, unseen=self.choices.unknown is None)
        return _probes.Space(self._columns, [], dict(pools), [])

    def probes(self, count: int, like: Any) -> Any:
        """None if the original takes no generated rows."""
        rows = _probes.generate(self.space(), count, self.choices.missing)
        fixed = probes.fixed_categories(self._graph, self._members)
        try:
            if self._names or fixed:
                rows = self._as_frame(rows, fixed, like)
            self.answers(rows)
        except Exception as error:  # each framework has its own
            logging.getLogger("deepwood").warning(
                "this %s does not take generated rows (%.200s), so it is not compared on probes; "
                "give deepwood.check some real rows",
                self.name,
                error,
            )
            return None
        return rows

    def _as_frame(self, rows: Any, fixed: dict[int, list[Any]], like: Any) -> Any:
        import pandas

        frame = pandas.DataFrame(rows, columns=self._names or None).infer_objects()
        hashed = probes.hashed_columns(self._graph, self._members)
        for column, name in enumerate(frame.columns):
            if (
                isinstance(like, pandas.DataFrame)
                and name in like
                and like[name].dtype == "category"
                and len(like)
            ):
                frame[name] = like[name].sample(len(frame), replace=True, random_state=column).array
            elif column in fixed:
                frame[name] = pandas.Categorical(frame[name], fixed[column])
            elif column in hashed and frame[name].dtype.kind == "f" and frame[name].notna().all():
                frame[name] = frame[name].astype(np.int64)
        return frame


def _require_refit(model: Any) -> None:
    if hasattr(model, "cv_results_") and getattr(model, "refit", True) is False:
        raise UnsupportedError(f"this {type(model).__name__} has refit=False, and so no model")


def _first_estimators(model: Any) -> Iterator[Any]:
    """The model, then whichever of its parts first gets its rows, and so on."""
    while model is not None:
        yield model
        parts = [step for _, step in getattr(model, "steps", []) if hasattr(step, "fit")]
        parts += [fold.estimator for fold in getattr(model, "calibrated_classifiers_", [])]
        parts += [
            getattr(model, name, None) for name in ("best_estimator_", "regressor_", "estimator_")
        ]
        parts += [*getattr(model, "estimators_", [])[:1], getattr(model, "estimator", None)]
        parts = parts if is_composed(model) else []
        model = next((part for part in parts if part is not None), None)


def _input_of(model: Any) -> tuple[list[str], int]:
    """The names of its columns, if it has any, and their number."""
    names: list[str] = []
    count = 0
    for part in _first_estimators(model):
        _require_refit(part)
        # CatBoost has its own attribute, with numbers where there were no names.
        own = getattr(part, "feature_names_in_", getattr(part, "feature_names_", None))
        count = count or getattr(part, "n_features_in_", 0) or len([] if own is None else own)
        if (
            not names
            and own is not None
            and len(own) == count
            and list(own) != list(map(str, range(count)))
        ):
            names = list(map(str, own))
    if count == 0:
        raise BadModelError(f"this {type(model).__name__} is not fitted; call its fit first")
    return names, count

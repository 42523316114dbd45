"""What scikit-learn's models share: their columns, and the Tree that most are made of."""

import copy
import itertools
import json
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn

from .. import _native
from .._errors import ArgumentError, UnsupportedError
from .._options import Array
from .._probes import Space, Splits
from .source import PROBED_TREES, Choices, Source, Tree, decision_of, require_fitted

_NODE_FIELDS = {
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
    "left_cat_bitset",
    "split_kind",
}
_NUMERIC, _BITSET, _HASH = range(3)


class Estimator(Source):
    """`model` is a shallow copy, which predicts on one thread and has only the trees to pack."""

    def __init__(self, model: Any, choices: Choices) -> None:
        super().__init__(copy.copy(model), choices)
        require_fitted(model)
        # Threads would add the trees in any order.
        vars(self.model).update(n_jobs=None, verbose=0)
        self.categories = _categories(self.model)

    @abstractmethod
    def trees(self) -> Iterator[Tree]: ...

    @abstractmethod
    def input_rules(self) -> dict[str, Any]: ...

    @abstractmethod
    def base(self) -> list[float]: ...

    @abstractmethod
    def head(self) -> dict[str, Any]: ...

    def keep_first(self, stages: Any) -> Any:
        """Those of `stages` that the `iterations` option leaves."""
        count = self.choices.iterations
        if not isinstance(count, int):
            return stages
        if count > len(stages):
            raise ArgumentError(f"iterations is {count}, but this {self.name} has {len(stages)}")
        return stages[:count]

    def add_to(self, packer: _native.Packer) -> None:
        rules = self.input_rules() | {"arrays_hold_codes": False}
        if self.choices.missing is not None:
            rules["missing_marker"] = self.choices.missing
        description = {
            "keys": self.keys,
            "columns": self._columns(),
            "input": rules,
            "forests": [{"sum": "float64", "base": self.base()}],
            "head": self.head(),
            "properties": {
                "framework": "scikit-learn",
                "framework_version": sklearn.__version__,
                "estimator": self.name,
            },
        }
        packer.begin_model(json.dumps(description))
        for tree in self.trees():
            packer.add_tree(tree)
        packer.end_model()

    def space(self, *, every_tree: bool = False) -> Space:
        missing = [] if self.input_rules().get("refuse_missing") else [np.nan]
        pools: dict[int, Any] = {}
        for column, known in self.categories.items():
            unseen = "\N{SNOWMAN}" if _is_text(known) else float(max(known, default=0)) + 0.5
            pools[column] = [*known, *missing, *([] if self.choices.unknown else [unseen])]
        probed = itertools.islice(self.trees(), None if every_tree else PROBED_TREES)
        trees = [Splits(*tree[:4]) for tree in probed]
        return Space(self.model.n_features_in_, trees, pools, missing)

    def width(self) -> int:
        return len(self.base())

    def decision(self) -> tuple[str, list[dict[str, Any]]]:
        return decision_of(self.head())

    def _columns(self) -> list[dict[str, Any]]:
        names = getattr(self.model, "feature_names_in_", [""] * self.model.n_features_in_)
        columns: list[dict[str, Any]] = [{"name": str(name)} for name in names]
        for column, known in self.categories.items():
            coding = "names" if _is_text(known) else "values"
            unknown = self.choices.unknown or "missing"
            columns[column] |= {"coding": coding, coding: known, "unknown": unknown}
        return columns


def _is_text(categories: list[Any]) -> bool:
    return any(isinstance(category, str) for category in categories)


def _categories(model: Any) -> dict[int, list[Any]]:
    """By column: the categories that the model's own OrdinalEncoder knows, in code order."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    if getattr(model, "_preprocessor", None) is None:
        raise UnsupportedError("this tree's categories are known only to its forest; pack that")
    encoder = model._preprocessor.transformers_[0][1]
    found = {}
    columns = np.flatnonzero(model.is_categorical_).tolist()
    for column, categories in zip(columns, encoder.categories_, strict=True):
        items = [item.item() if isinstance(item, np.generic) else item for item in categories]
        known = [item for item in items if item == item]
        for item in known:
            exact = isinstance(item, int | float) and float(item) == item
            if categories.dtype.kind in "mM" or not (isinstance(item, str) or exact):
                raise UnsupportedError(
                    f"column {column} has the category {item!r}, which is neither text nor exact "
                    "as a float64; fit with text or NaN in its place"
                )
        found[column] = known
    return found


def accepts_nan(estimator: Any) -> bool:
    """Whether a decision tree, and so a forest of them, takes NaN in dense rows."""
    return bool(estimator._support_missing_values(np.zeros((1, 1))))


def view_tree(tree: Any, values: Array) -> Tree:
    """`tree` is an estimator's tree_, and `values` has a row for each of its nodes."""
    nodes = tree.__getstate__()["nodes"]
    if unknown := set(nodes.dtype.names) - _NODE_FIELDS:
        raise UnsupportedError(
            f"the trees of scikit-learn {sklearn.__version__} have the fields {sorted(unknown)}, "
            "which this version of deepwood does not know; upgrade it"
        )
    view = Tree(
        left=nodes["left_child"],
        right=nodes["right_child"],
        column=nodes["feature"],
        threshold=nodes["threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["weighted_n_node_samples"],
        values=values,
    )
    if "split_kind" not in nodes.dtype.names:
        return view
    chosen = np.flatnonzero((nodes["split_kind"] != _NUMERIC) & (view.left > 0))
    if len(chosen) == 0:
        return view
    numbers = np.full(len(nodes), -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    counts = tree._n_categories[view.column[chosen]]
    return view._replace(set=numbers, sets=_sets(nodes[chosen], counts))


def as_bytes(bitsets: Array) -> Array:
    return np.ascontiguousarray(bitsets, "<u4").view(np.uint8)


def _sets(nodes: Array, counts: Array) -> Array:
    """The codes that go left at each of these categorical splits, as bits."""
    kinds, stored = nodes["split_kind"], as_bytes(nodes["left_cat_bitset"])
    if unknown := set(np.unique(kinds).tolist()) - {_BITSET, _HASH}:
        raise UnsupportedError(f"scikit-learn's kinds of split {sorted(unknown)} are not supported")
    sets = np.zeros((len(nodes), max(stored.shape[1], (counts.max() + 7) // 8)), np.uint8)
    sets[kinds == _BITSET, : stored.shape[1]] = stored[kinds == _BITSET]
    # A random split stores only a seed, and sends a code left if its hash with that seed is odd.
    for count in np.unique(counts[kinds == _HASH]):
        chosen = np.flatnonzero((kinds == _HASH) & (counts == count))
        for part in np.array_split(chosen, len(chosen) * count // 2**20 + 1):
            hashes = nodes["left_cat_bitset"][part, :1] ^ np.arange(count, dtype=np.uint32)
            for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
                hashes = (hashes ^ (hashes >> shift)) * np.uint32(factor)
            sets[part, : (count + 7) // 8] = np.packbits(hashes & 1, axis=1, bitorder="little")
    return sets

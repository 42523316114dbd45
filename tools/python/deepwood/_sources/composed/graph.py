"""A pipeline's steps as transforms of single columns. docs/builder.md specifies each."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._widening import Event

# Whether a step is given a sparse matrix. "as_rows": if the caller's rows are one.
Sparse = Literal["never", "always", "as_rows"]


class Route(NamedTuple):
    """Columns of the caller's that went the same way together."""

    path: tuple[Event, ...]
    columns: frozenset[int]


class Kind(NamedTuple):
    """A NumPy type, as the promotion of all that went into it. That may depend on the caller."""

    columns: frozenset[int] = frozenset()  # of the input, in whatever type they come
    reals: frozenset["Kind"] = frozenset()  # each float32 if its own parts give that, else float64
    float32: bool = False
    float64: bool = False

    def as_real(self) -> "Kind":
        return Kind(reals=frozenset([self])) if self.columns else self if any(self) else FLOAT64


FLOAT32, FLOAT64 = Kind(float32=True), Kind(float64=True)


def kind_of(dtype: Any) -> Kind:
    if np.dtype(dtype) == np.float32:
        return FLOAT32
    return Kind() if np.result_type(dtype, np.float32) == np.float32 else FLOAT64


def promoted(kinds: Iterable[Kind]) -> Kind:
    distinct = set(kinds)
    if any(kind.float64 for kind in distinct):
        return FLOAT64
    if len(distinct) == 1:
        return distinct.pop()
    return Kind(
        frozenset().union(*(kind.columns for kind in distinct)),
        frozenset().union(*(kind.reals for kind in distinct)),
        any(kind.float32 for kind in distinct),
    )


class Origin(NamedTuple):
    """How the caller's columns came to decide a feature's Kind."""

    column: int | None = None  # while it is still a column of the caller's kind of table
    path: tuple[Event, ...] = ()  # what that column has been through
    routes: frozenset[Route] = frozenset()


class Feature(NamedTuple):
    value: int  # a column, or past those a transform
    kind: Kind
    present: bool = False  # it cannot be NaN by now
    finite: bool = False  # nor an infinity
    origin: Origin = Origin()

    def retyped(self, kind: Kind) -> "Feature":
        return self._replace(kind=kind, origin=Origin())


class Table(NamedTuple):
    """What passes from one step to the next."""

    features: list[Feature]
    sparse: Sparse
    polars: bool = False  # a step has made it a Polars frame

    def through(self, event: Event) -> "Table":
        """Notes the event for the columns that are still in the caller's kind of table."""
        groups: dict[tuple[Event, ...], set[int]] = {}
        for column, path, _ in (feature.origin for feature in self.features):
            if column is not None:
                groups.setdefault(path, set()).add(column)
        routes = {path: Route((*path, event), frozenset(group)) for path, group in groups.items()}

        def moved(feature: Feature) -> Feature:
            column, path, earlier = feature.origin
            if column is None:
                return feature
            route = routes[path]
            return feature._replace(origin=Origin(column, route.path, earlier | {route}))

        return self._replace(features=list(map(moved, self.features)))

    def as_array(self, event: Event = "array") -> "Table":
        """With one type for all the features, as NumPy holds them."""
        features = self.through(event).features
        kind = promoted(feature.kind for feature in features)
        if event == "reals":
            # scikit-learn does not look at the types of a Polars frame's columns.
            kind = FLOAT64 if self.polars else kind.as_real()
        origin = Origin(routes=frozenset().union(*{f.origin.routes for f in features}))
        return Table([f._replace(kind=kind, origin=origin) for f in features], self.sparse)

    def select(self, positions: Iterable[int]) -> "Table":
        return self._replace(features=[self.features[position] for position in positions])


class Transform(NamedTuple):
    of: int
    op: str
    arguments: Sequence[float | str]
    kind: Kind  # in which it computes
    rounds_arguments: bool
    when: str


class Graph:
    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.transforms: list[Transform] = []
        self.refuses_sparse = False
        self._routes: set[frozenset[Route]] = set()
        # By transform: those that are stored in its place, one after the other.
        self.replacements: dict[int, list[Transform]] = {}

    def rows(self, sparse: Sparse) -> Table:
        columns = range(self.columns)
        return Table([Feature(c, Kind(frozenset([c])), origin=Origin(c)) for c in columns], sparse)

    def add(
        self,
        feature: Feature,
        op: str,
        *arguments: Any,
        typed: bool = False,
        rounds_arguments: bool = False,
        when: str = "always",
    ) -> Feature:
        """`typed`: it computes in the feature's type, and not in float64."""
        plain = [item if isinstance(item, str) else float(item) for item in arguments]
        kind = feature.kind if typed else FLOAT64
        if not kind.float64:
            self._routes.add(feature.origin.routes)
        self.transforms.append(Transform(feature.value, op, plain, kind, rounds_arguments, when))
        return feature._replace(value=self.columns + len(self.transforms) - 1)

    def routes(self) -> list[tuple[str, list[int]]]:
        """Those on which the type of some transform depends, as the Interface keeps them."""
        every = frozenset().union(*self._routes)
        return sorted((" ".join(route.path), sorted(route.columns)) for route in every)

    def dense(self, table: Table) -> Table:
        """For a step that takes no sparse matrix."""
        self.refuses_sparse |= table.sparse == "as_rows"
        return table._replace(sparse="never")

    def checked(self, table: Table, *, allow_nan: bool) -> Table:
        """As after scikit-learn's check_array."""
        features = []
        for feature in table.features:
            if not feature.finite:
                feature = self.add(feature, "refuse_infinity")._replace(finite=True)
            if not (feature.present or allow_nan):
                feature = self.add(feature, "refuse_missing")._replace(present=True)
            features.append(feature)
        return Table(features, table.sparse)

    def without_zeros(self, table: Table, sparse: Sparse) -> Table:
        """As after a conversion to `sparse`, which stores no zero."""
        if sparse == "never":
            return table._replace(sparse=sparse)
        when = "always" if sparse == "always" else "sparse"
        return Table([self.add(f, "drop_zero", when=when) for f in table.features], sparse)

    def stacked(self, tables: Sequence[Table], sparse: Sparse) -> Table:
        """Side by side. A sparse result keeps the stored zeros of the parts that were sparse."""
        features = []
        for table in tables:
            if sparse == "always" and table.sparse == "as_rows":
                features += [self.add(f, "drop_zero", when="dense") for f in table.features]
            else:
                keeps = table.sparse == sparse
                features += (table if keeps else self.without_zeros(table, sparse)).features
        return Table(features, sparse)

    def chain(self, value: int) -> tuple[int, list[int]]:
        """The column that `value` comes from, and the transforms on its way, in order."""
        numbers = []
        while value >= self.columns:
            numbers.append(value - self.columns)
            value = self.transforms[numbers[-1]].of
        return value, numbers[::-1]

    def describe(self) -> tuple[dict[str, Any], list[int]]:
        """The description's `typings` and `transforms`, and each value's number there."""
        typings: dict[Kind, dict[str, Any]] = {}
        numbers: dict[Kind, int] = {}

        def number(kind: Kind) -> int:
            if kind not in numbers:
                earlier = sorted(map(number, sorted(kind.reals, key=lambda k: sorted(k.columns))))
                typings[kind] = {
                    "columns": sorted(kind.columns),
                    "earlier": earlier,
                    "has_float32": kind.float32,
                }
                numbers[kind] = len(numbers)
            return numbers[kind]

        transforms = []
        values = list(range(self.columns))
        for position, original in enumerate(self.transforms):
            value = values[original.of]
            for transform in self.replacements.get(position, [original]):
                fields = transform._asdict() | {"of": value}
                kind = transform.kind
                del fields["kind"]
                if not kind.columns and not kind.float32 and len(kind.reals) == 1:
                    (kind,) = kind.reals
                transforms.append(fields if kind.float64 else fields | {"typing": number(kind)})
                value = self.columns + len(transforms) - 1
            values.append(value)
        return {"typings": list(typings.values()), "transforms": transforms}, values

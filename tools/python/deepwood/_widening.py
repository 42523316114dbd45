"""Gives a table's narrow columns the types in which a scikit-learn pipeline would compute on them.

The library follows NumPy: a step works in float32 if all its columns fit that. scikit-learn does so
only for NumPy's own arrays. For other holders the type depends on what the step does with them, so
`pack` notes each column's route through the steps, and this module widens the column to suit.
"""

import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ._errors import BadRowsError

# What a step does to columns that are still in the caller's kind of table: converts them to an
# array of their own type, of a real type, or beside other steps' results; takes their logarithm;
# multiplies them; or passes them on in a frame.
Event = Literal["array", "reals", "stack", "log", "weight", "frame"]

_CONVERSIONS = ("array", "reals", "stack")

# By holder and route: whether the result is float64. None leaves that to an earlier event. On any
# other route the type is not known, and a narrow column is refused.
_WIDENS: dict[str, dict[str, bool | None]] = {
    "nullable": {
        "array": True,
        "reals": True,
        "log": False,
        "log array": True,
        "log reals": True,
    },
    "sparse": {"array": False, "stack": False, "log": False},
    "table": {"array": False, "reals": True, "stack": False, "log": False}
    | {f"log {event}": None for event in _CONVERSIONS},
}

_NARROW_BYTES = {"b": 1, "i": 2, "u": 2, "f": 4}
_NARROW_POLARS = {"Float32": "Float64"} | dict.fromkeys(
    ["Boolean", "Int8", "Int16", "UInt8", "UInt16"], "Int32"
)
_NARROW_ARROW = {"float": "double"} | dict.fromkeys(
    ["bool", "int8", "int16", "uint8", "uint16"], "int32"
)


class Widening:
    def __init__(self, routes: Sequence[tuple[str, Sequence[int]]], names: Sequence[str]) -> None:
        self._routes = routes
        self._names = names

    def __call__(self, rows: Any) -> Any:
        """`rows`, or a table like it in which some columns are wider."""
        if not self._routes:
            return rows
        pandas, polars, arrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
        if pandas and isinstance(rows, pandas.DataFrame):
            return self._widen_pandas(rows)
        if polars and isinstance(rows, polars.DataFrame):
            wide = [_NARROW_POLARS.get(type(kind).__name__) for kind in rows.dtypes]
            for at, to in self._wider(rows.columns, wide).items():
                rows = rows.clone().replace_column(at, rows.to_series(at).cast(getattr(polars, to)))
        elif arrow and isinstance(rows, arrow.Table):
            schema = rows.schema
            wider = self._wider(schema.names, [_NARROW_ARROW.get(str(t)) for t in schema.types])
            for at, to in wider.items():
                rows = rows.set_column(at, schema.names[at], rows.column(at).cast(to))
        return rows

    def _widen_pandas(self, frame: Any) -> Any:
        if all(
            isinstance(block.dtype, np.dtype) or not _is_narrow(block.dtype)
            for block in frame._mgr.blocks
        ):
            return frame
        types = frame.dtypes.tolist()
        wide = [("Float64" if t.kind == "f" else "Int32") if _is_narrow(t) else None for t in types]
        holders = [
            None if isinstance(t, np.dtype) else "sparse" if hasattr(t, "subtype") else "nullable"
            for t in types
        ]
        frame = frame.copy(deep=False)
        for at, to in self._wider(frame.columns.tolist(), wide, holders).items():
            frame.isetitem(at, frame.iloc[:, at].astype(to))
        return frame

    def _wider(
        self,
        labels: Sequence[Any],
        wide: Sequence[str | None],
        holders: Sequence[str | None] | None = None,
    ) -> dict[int, str]:
        """The type to give the column at each position. `wide` has one for each narrow column."""
        if not any(wide):
            return {}
        places = {label: at for at, label in enumerate(labels)}
        by_name = self._names and any(isinstance(label, str) for label in labels)
        order = [places.get(name) for name in self._names] if by_name else range(len(labels))
        wanted: dict[int, bool] = {}
        chosen = {}
        for path, columns in self._routes:
            group = [at for c in columns if c < len(order) and (at := order[c]) is not None]
            has_wide = not all(wide[at] for at in group)
            if has_wide and path.endswith(_CONVERSIONS):
                continue  # so the step is in float64 whatever the others are
            # One wide column makes a conversion's whole result wide.
            needed = 1 if path.endswith(_CONVERSIONS) else len(group)
            # Only a nullable column stays what it was in a pandas frame that a step gives.
            unframed = " ".join(event for event in path.split() if event != "frame")
            for at in group:
                holder = "table" if holders is None else holders[at]
                if holder is None or (to := wide[at]) is None:
                    continue
                rules = _WIDENS[holder]
                route = unframed if holder == "nullable" else path
                if not route or rules.get(route, True) is None:
                    continue
                # NumPy makes a whole table one array before it takes the logarithm.
                widens = rules.get(route) or (has_wide and holder == "table")
                if route not in rules or wanted.setdefault(at, widens) != widens:
                    raise BadRowsError(
                        f"column {labels[at]!r}: this pipeline would take it through both float32 "
                        "and float64, which is supported only for NumPy's own types; convert it to "
                        "float64, or to a plain float32 column of a pandas frame"
                    )
                if widens and needed:
                    chosen[at] = to
                    needed -= 1
        return chosen


def _is_narrow(dtype: Any) -> bool:
    """Whether a pandas column's values fit a float32."""
    plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return isinstance(plain, np.dtype) and plain.itemsize <= _NARROW_BYTES.get(plain.kind, 0)

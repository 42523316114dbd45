"""The way back from a TransformedTargetRegressor's target."""

from typing import Any

import numpy as np

from ..._errors import UnsupportedError
from ..source import find_base
from .numeric_steps import function_name
from .program import Columns, Program

_FUNCTIONS = {np.exp: "exp", np.expm1: "expm1", np.exp2: "exp2", np.square: "square", np.log: "log"}
_TRANSFORMERS = [
    ("sklearn", name)
    for name in (
        "Pipeline",
        "FunctionTransformer",
        "StandardScaler",
        "MinMaxScaler",
        "MaxAbsScaler",
        "RobustScaler",
    )
]


def invert(program: Program, step: Any, values: Columns) -> Columns:
    """What `step.inverse_transform` makes of `values`."""
    if step is None or isinstance(step, str):
        return values
    match find_base(step, _TRANSFORMERS, ["inverse_transform"]):
        case (_, "Pipeline"):
            for _, inner in reversed(step.steps):
                values = invert(program, inner, values)
            return values
        case (_, "FunctionTransformer"):
            return _invert_function(program, step, values)
        case (_, "StandardScaler"):
            values = program.apply("multiply", values, *step.scale_) if step.with_std else values
            return program.apply("add", values, *step.mean_) if step.with_mean else values
        case (_, "MinMaxScaler"):
            operations = [("add", -step.min_), ("divide", step.scale_)]
        case (_, "MaxAbsScaler"):
            operations = [("multiply", step.scale_)]
        case (_, "RobustScaler"):
            operations = [("multiply", step.scale_), ("add", step.center_)]
        case _:
            raise UnsupportedError(
                f"a target transformed by {type(step).__name__} cannot be packed; pack the "
                "regressor_, and apply transformer_.inverse_transform to its answers"
            )
    # These keep their float64 arguments, and round only each result.
    float32 = values.float32
    for op, arguments in operations:
        if arguments is not None:
            values = program.apply(op, values, *arguments, float32=False)
            values = program.apply("multiply", values, 1, float32=True) if float32 else values
    return values


def _invert_function(program: Program, step: Any, values: Columns) -> Columns:
    if step.inverse_func is None:
        return values
    if step.inverse_func not in _FUNCTIONS or step.inv_kw_args:
        raise UnsupportedError(
            f"the inverse_func {function_name(step.inverse_func)} cannot be packed, since a .wood "
            f"file holds no code; only NumPy's {', '.join(_FUNCTIONS.values())} can"
        )
    return program.apply(_FUNCTIONS[step.inverse_func], values)

"""How a model answers in Python: which methods it has, and the form of what each returns.

A fitted object's interface is stored in its file, as the property "python". A model that was
packed from a file gets a booster's.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._errors import DamagedError
from ._options import OUTPUTS, Array, Iterations, Unknown

PROPERTY = "python"
METHODS = ("predict", "predict_proba", "decision_function", "score_samples")

# By the C API's number for the type.
_LABEL_PARSERS: list[Callable[[str], Any]] = [
    int,
    float,
    str,
    lambda text: text.lower() in ("true", "1"),
]


class Recipe(NamedTuple):
    """How one method's answer comes from one of the model's outputs."""

    output: str
    dtype: str | None = None  # None: the output's own
    flat: bool = False  # the one column becomes an array of one dimension
    # complement: p becomes (1 - p, p). split: a list, with each target's columns.
    finish: Literal["complement", "split", "subtract", "by_margin"] | None = None
    amount: float = 0  # to subtract


class Interface(NamedTuple):
    methods: dict[str, Recipe]
    classes: Array | list[Array] | None = None
    # The options of `pack` that a comparison with the original has to allow for.
    iterations: Iterations | None = None
    missing: float | None = None
    unknown: Unknown | None = None
    tolerance: float = 0  # of scores, as a share of the largest, if their last few bits are too few
    routes: Sequence[tuple[str, Sequence[int]]] = ()  # of a pipeline's columns; see _widening


def describe_labels(labels: Array) -> dict[str, Any]:
    """The `type` and `labels` of a target in the builder's description."""
    items = _plain(labels)
    if all(isinstance(item, bool) for item in items):
        return {"type": "boolean", "labels": [str(item).lower() for item in items]}
    if all(isinstance(item, int) for item in items):
        return {"type": "integer", "labels": [str(int(item)) for item in items]}
    if all(isinstance(item, int | float) for item in items):
        return {"type": "real", "labels": [repr(float(item)) for item in items]}
    return {"type": "text", "labels": [str(item) for item in items]}


def target_labels(model: _native.Model, dtype: str | None = None) -> list[Array]:
    """Each target's labels, by default in the type that the file gives them."""
    wanted = None if dtype is None else label_dtype(dtype)
    return [
        np.array(list(map(_LABEL_PARSERS[kind], texts)), wanted) for kind, texts in model.targets()
    ]


def _plain(array: Array) -> list[Any]:
    items = (array.astype(str) if array.dtype.kind in "MS" else array).tolist()
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def encode(interface: Interface) -> str:
    def encode_array(array: Array) -> dict[str, Any]:
        return {"dtype": array.dtype.str, "items": _plain(array)}

    methods = {name: recipe._asdict() for name, recipe in interface.methods.items()}
    return json.dumps(interface._asdict() | {"methods": methods}, default=encode_array)


def label_dtype(text: str) -> np.dtype[Any]:
    """Refuses the types that no label has, since a file chooses this one."""
    dtype: np.dtype[Any] = np.dtype(text)
    if dtype.kind not in "biufOUSM" or dtype.itemsize > 1 << 16:
        raise ValueError(f"{text!r} is not a type of label")
    return dtype


def stored(model: _native.Model) -> Interface | None:
    def decode_array(fields: dict[str, Any]) -> Any:
        if "items" not in fields:
            return fields
        return np.array(fields["items"], label_dtype(fields["dtype"]))

    text = model.properties().get(PROPERTY)
    if text is None:
        return None
    try:
        fields = json.loads(text, object_hook=decode_array)
        methods = {name: Recipe(**recipe) for name, recipe in fields["methods"].items()}
        if "predict" not in methods or any(r.output not in OUTPUTS for r in methods.values()):
            raise ValueError("a method or an output is unknown")
        return Interface(**fields | {"methods": methods})
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise DamagedError(
            f"the model's Python interface cannot be read ({error}); "
            "pack it again with this version of deepwood"
        ) from None


def output_recipe(model: _native.Model, output: str) -> Recipe:
    if output == "shap" and model.width(OUTPUTS["margin"]) > 1:
        return Recipe(output, finish="by_margin")
    one_for_each_tree = output in ("leaf", "per-tree")
    return Recipe(output, flat=not one_for_each_tree and model.width(OUTPUTS[output]) == 1)


def of_booster(model: _native.Model) -> Interface:
    methods = {"predict": output_recipe(model, "score")}
    labels = target_labels(model)
    if not labels:
        return Interface(methods)
    if model.width(OUTPUTS["score"]) > 1:
        methods["predict_proba"] = Recipe("score")
    elif model.width(OUTPUTS["margin"]) == 1:  # or else the score is only the winning class
        methods["predict_proba"] = Recipe("score", finish="complement")
    return Interface(methods, labels[0] if len(labels) == 1 else labels)

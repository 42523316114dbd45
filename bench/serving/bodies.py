"""Rows in each form that POST /predict takes, and the scores in its reply."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bench.datasets import Matrix
from bench.serving.server import Reply

_JSON_LENGTH = "Inference-Header-Content-Length"


@dataclass(frozen=True)
class Request:
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def scores(reply: Reply, dtype: DTypeLike) -> NDArray[Any]:
        """`dtype` is the type in which the model answers."""
        if reply.status != 200:
            raise RuntimeError(f"a request got {reply.status}: {reply.body.decode()}")
        if _JSON_LENGTH in reply.headers:
            return np.frombuffer(reply.body, dtype, offset=int(reply.headers[_JSON_LENGTH]))
        if reply.headers.get_content_type() == "text/csv":
            return np.array(reply.body.split()[1:], np.float64).astype(dtype)
        answer = reply.json()
        return np.array(answer.get("predictions") or answer["outputs"][0]["data"], dtype)


def _tensor(rows: Matrix) -> dict[str, Any]:
    return {"name": "input__0", "datatype": f"FP{8 * rows.itemsize}", "shape": rows.shape}


def binary_tensor(rows: Matrix, output: str = "score") -> Request:
    tensor = _tensor(rows) | {"parameters": {"binary_data_size": rows.nbytes}}
    request = {"inputs": [tensor], "parameters": {"binary_data_output": True}}
    wanted = {} if output == "score" else {"outputs": [{"name": output}]}
    head = json.dumps(request | wanted).encode()
    return Request(head + rows.tobytes(), {_JSON_LENGTH: str(len(head))})


def json_tensor(rows: Matrix) -> Request:
    tensor = _tensor(rows) | {"data": rows.ravel().tolist()}
    return Request(json.dumps({"inputs": [tensor]}).encode())


def json_arrays(rows: Matrix) -> Request:
    return Request(json.dumps(rows.tolist()).replace("NaN", "null").encode())


def csv_text(rows: Matrix) -> Request:
    lines = (",".join(map(repr, row)) for row in rows.tolist())
    return Request("\n".join(lines).encode(), {"Content-Type": "text/csv"})


FORMS: dict[str, Callable[[Matrix], Request]] = {
    "Binary tensor": binary_tensor,
    "JSON tensor": json_tensor,
    "JSON arrays": json_arrays,
    "CSV": csv_text,
}

"""The function's zip, run by a stand-in for AWS Lambda."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench.serving.lambda_host import Function, url_event


@pytest.fixture(scope="module")
def task(build_task, served):
    return build_task(served("towns").path)


def test_direct_events(task, served):
    model = served("towns")
    with Function(task, {"DEEPWOOD_TOKEN": "only for URLs"}) as function:
        for event in (model.records, {"instances": model.records}):
            result = function.invoke(event)
            assert (result.kind, result.payload["model_version"]) == ("response", model.hash)
            model.check(result.payload["predictions"])
        result = function.invoke({"agee": 1})
        assert (result.kind, result.error_type) == ("error", "Deepwood.BadRequest")
        assert '"agee"' in result.payload["errorMessage"]
        result = function.invoke(model.records[0] | {"requestContext": "a column of no use"})
        model.check(result.payload["predictions"], [0])

        process = Path(f"/proc/{function.process.pid}")
        loaded = {line.split()[-1] for line in (process / "maps").read_text().splitlines()}
        assert {Path(name).parent for name in loaded if ".so" in name} == {task / "lib"}
        assert "Seccomp:\t2" in (process / "status").read_text()


def test_function_url_events(task, served):
    model, token = served("floats"), {"Authorization": "Bearer x"}
    with Function(task, {"DEEPWOOD_MODEL": str(model.path), "DEEPWOOD_TOKEN": "x"}) as function:

        def call(path, body=None, headers=token, **options):
            result = function.invoke(url_event(path, body, headers, **options))
            assert result.kind == "response"
            return result.payload

        records = json.dumps(model.records).encode()
        for encode in (False, True):
            reply = call("/", records, encode=encode)
            assert reply["headers"]["Deepwood-Model-Hash"] == model.hash
            model.check(json.loads(reply["body"])["predictions"])
        text = model.frame.to_csv(index=False).encode()
        reply = call("/predict?output=margin", text, token | {"Content-Type": "text/csv"})
        assert reply["body"].split()[0] == "margin"
        model.check(reply["body"].split()[1:])

        data = model.frame.to_numpy(np.float32).tobytes()
        tensor = {"name": "input__0", "datatype": "FP32", "shape": [30, 3]}
        tensor["parameters"] = {"binary_data_size": len(data)}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        headers = token | {"Inference-Header-Content-Length": str(len(head))}
        reply = call("/v2/models/floats/infer", head + data, headers, encode=True)
        assert reply["isBase64Encoded"]
        start = int(reply["headers"]["Inference-Header-Content-Length"])
        model.check(np.frombuffer(base64.b64decode(reply["body"])[start:], np.float32))

        assert call("/", records, {})["statusCode"] == 401
        assert call("/", b"{}")["statusCode"] == 400
        assert json.loads(call("/v2/models/floats")["body"])["name"] == "floats"


def test_answers_beyond_lambdas_limit_get_a_reason(task, served):
    with Function(task, {"DEEPWOOD_MODEL": str(served("large").path)}, 512) as function:
        result = function.invoke({"instances": [[1, 1, 1]] * 5000, "output": "per-tree"})
        assert result.kind == "error" and "6 MB" in result.payload["errorMessage"]


def test_a_model_that_changes_under_the_function_is_opened_again(task, served, tmp_path):
    path, new = shutil.copy(served("large").path, tmp_path), served("floats")
    with Function(task, {"DEEPWOOD_MODEL": path}) as function:
        assert function.invoke(url_event("/ping")).payload["statusCode"] == 200
        shutil.copy(new.path, path)
        new.check(function.invoke(new.records).payload["predictions"])


def test_reports_a_failure_to_start(task, tmp_path):
    for location, cause in ((tmp_path / "none.wood", "No such file"), (tmp_path, "no model")):
        with Function(task, {"DEEPWOOD_MODEL": str(location)}) as function:
            result = function.invoke({})
            assert result.kind == "init/error" and cause in result.payload["errorMessage"]
            assert function.process.wait(60) == 1

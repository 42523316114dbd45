"""Plain JSON, CSV, and SageMaker's endpoints."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest

CSV = {"Content-Type": "text/csv"}
ROW = {"age": 1, "income": 2, "rate": 3, "city": "Oslo", "size": 10}


def predictions(server, name, body, query="", headers=None):
    reply = server.send(f"/v1/models/{name}:predict{query}", body, headers)
    assert reply.status == 200, reply.body
    assert reply.json()["model_version"] == reply.hash
    return reply.json()["predictions"]


def table(reply):
    assert reply.status == 200, reply.body
    return list(csv.reader(io.StringIO(reply.body.decode())))


@pytest.mark.parametrize("name", ["floats", "doubles", "towns", "hashed"])
def test_records_give_the_frameworks_answers(server, served, name):
    model = served(name)
    query = "?output=margin" if name == "hashed" else ""
    records = model.records
    model.check(predictions(server, name, records, query))
    model.check(predictions(server, name, records[3], query), slice(3, 4))
    shuffle = random.Random(0).sample
    mixed = [dict(shuffle([*each.items(), ("id", [{}])], len(each) + 1)) for each in records]
    model.check(predictions(server, name, {"instances": mixed}, query))
    lines = "\r\n".join(map(json.dumps, records)) + "\n\n"
    headers = {"Content-Type": "application/jsonlines"}
    reply = server.send(f"/v1/models/{name}:predict{query}", lines, headers)
    model.check([json.loads(line) for line in reply.body.splitlines()])
    assert predictions(server, name, []) == []


def test_arrays_mean_what_they_do_to_the_framework(server, served):
    towns, hashed = served("towns"), served("hashed")
    codes = towns.frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    towns.check(predictions(server, "towns", json.loads(codes.to_json(orient="values"))[:1]), [0])
    arrays = [list(record.values()) for record in hashed.records]
    hashed.check(predictions(server, "hashed", {"instances": arrays, "output": "margin"}))
    hashed.check(predictions(server, "hashed", arrays[0], "?output=margin"), [0])


def test_a_category_that_is_a_number_can_be_written_any_way(server, served):
    for name in ("towns", "hashed"):
        rows = [ROW | {"size": size} for size in (2, 2.0, "2", 30)]
        answers = predictions(server, name, rows)
        assert answers[0] == answers[1] == answers[2] != answers[3]


def without(key):
    return {name: value for name, value in ROW.items() if name != key}


@pytest.mark.parametrize(
    ("name", "body", "causes"),
    [
        ("towns", without("rate"), ['"rate"']),
        ("towns", [ROW, without("income") | {"incme": 2}], ["row 1", '"income"', '"incme"']),
        ("towns", without("age") | {"years": 2}, ['"age"', '"years"']),
        ("floats", {"a": 1, "b": 2, "c": 3}, ['"age" is absent']),
        ("floats", {}, ['"age" is absent']),
        ("floats", '{"age": 1, "age": 2, "income": 1, "rate": 1}', ['"age"', "twice"]),
        ("towns", ROW | {"age": ""}, ['"age"', "null"]),
        ("towns", ROW | {"age": "1"}, ['"age"', "without quotes"]),
        ("towns", ROW | {"age": float("nan")}, ['"age"', "null"]),
        ("towns", ROW | {"city": "null"}, ['"city"', "write null"]),
        ("towns", ROW | {"size": ""}, ['"size"', "write null"]),
        ("towns", ROW | {"city": ["Oslo"]}, ['"city"', "not a value"]),
        ("towns", [list(ROW.values())], ['"city"', "holds codes"]),
        ("hashed", ROW | {"size": 1.5}, ['"size"', "1.5 is no category"]),
        ("hashed", ROW | {"size": 2**53 + 1}, ['"size"', "in quotes"]),
        ("hashed", [ROW, ROW | {"city": None}], ["row 1", '"city"', "missing"]),
        ("floats", [[1, 2, 3], [1, 2]], ["row 1", "2 values"]),
        ("floats", [[1, 2, 3], ROW], ["row 1", "all arrays"]),
        ("floats", '{"age": 1', ["bad JSON at byte 9"]),
        ("floats", "[" * 100_000, ["nested more than 512"]),
        ("floats", b'{"\xff\\u0000\\n": 1}', ["absent"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_only_null_is_missing_and_a_fault_is_named(server, name, body, causes):
    reply = server.send(f"/v1/models/{name}:predict", body)
    assert reply.status == 400
    for cause in causes:
        assert cause in reply.json()["error"]


@pytest.mark.parametrize("name", ["floats", "towns"])
def test_csv_is_read_as_predict_reads_it(server, served, name):
    model = served(name)
    path, frame = f"/predict?model={name}", model.frame.assign(id=7).iloc[:, ::-1]
    frame = frame.astype(object).map(lambda cell: cell if pd.notna(cell) else "")
    for text in (
        frame.to_csv(index=False),
        "\ufeff" + frame.to_csv(index=False, sep=";", lineterminator="\r\n"),
        frame.to_csv(index=False, sep="\t", lineterminator="\r").rstrip("\r"),
    ):
        header, *answers = table(server.send(path, text, CSV))
        assert header == ["score"]
        model.check(answers)
    many = pd.concat([frame] * 700).to_csv(index=False)
    reply = server.send(path, many, CSV | {"Accept": "application/json"})
    model.check(reply.json()["predictions"], np.tile(np.arange(30), 700))


def test_a_fault_in_csv_gets_its_line_and_a_remedy_for_the_query(server):
    reply = server.send("/predict?model=floats", "age,income,rate\n1,2,3\n1,x,3\n", CSV)
    assert reply.status == 400
    assert 'line 3, column "income": "x" is not a number' in reply.json()["error"]
    text = "a,b,c\n1,2,3\n"
    assert "?header=skip" in server.send("/predict?model=floats", text, CSV).json()["error"]
    assert len(table(server.send("/predict?model=floats&header=skip", text, CSV))) == 2
    assert server.send("/predict?model=floats&ouput=leaf", text, CSV).status == 400
    assert server.send("/predict?model=floats", "1,2,3").status == 415


def test_sagemaker_gets_a_line_for_each_row(serve, served):
    model = served("hashed")
    server = serve(model.path)
    assert server.send("/ping").status == 200
    text = model.frame.to_csv(index=False, header=False)
    reply = server.send("/invocations?output=label", text, CSV | {"Accept": "*/*"})
    assert reply.hash == model.hash
    assert table(reply) == model.source.predict(model.frame).tolist()
    reply = server.send("/invocations", {"instances": model.records}, {"Accept": "text/csv"})
    expected = model.source.predict_proba(model.frame)
    np.testing.assert_allclose(np.array(table(reply), float), expected, rtol=1e-12)


def test_paths_name_only_models_being_served(server, served):
    assert server.send("/v1/models").json()["models"] == ["doubles", "floats", "hashed", "towns"]
    assert server.send("/v2/models/%66loats").json()["name"] == "floats"
    on_disk = str(served("unlisted").path)
    for path in (
        "/v2/models/unlisted/infer",
        "/v2/models/..%2Funlisted/infer",
        f"/predict?model={on_disk}",
        "/v2/repository/models/unlisted/load",
    ):
        assert server.send(path, ROW).status == 404
    assert "several models" in server.send("/predict", ROW).json()["error"]
    reply = server.send("/v2/models/floats/infer")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")

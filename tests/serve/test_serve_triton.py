"""The Open Inference Protocol, through Triton's own client."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
import xgboost
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

both_modes = pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def tensor(array, binary, name="input__0"):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary_data=binary)


def infer(client, model, inputs, binary, output="output__0", **options):
    wanted = [triton.InferRequestedOutput(output, binary_data=binary)]
    result = client.infer(model, inputs, outputs=wanted, **options)
    assert ("data" not in result.get_output(output)) == binary
    return result.as_numpy(output)


def as_columns(frame, binary):
    def values(column):
        if column.name == "city":
            return column.astype(object).fillna("").to_numpy()
        return np.asarray(column)

    return [tensor(values(frame[name]), binary, name) for name in reversed(frame.columns)]


@both_modes
@pytest.mark.parametrize(("name", "dtype"), [("floats", np.float32), ("doubles", np.float64)])
def test_gets_the_frameworks_answers_in_the_advertised_type(client, served, binary, name, dtype):
    model, metadata = served(name), client.get_model_metadata(name)
    datatype = np_to_triton_dtype(dtype)
    assert metadata["inputs"] == [{"name": "input__0", "datatype": datatype, "shape": [-1, 3]}]
    assert metadata["outputs"][0] == {"name": "output__0", "datatype": datatype, "shape": [-1, 1]}
    assert [column["name"] for column in metadata["columns"]] == list(model.frame.columns)
    scores = infer(client, name, [tensor(model.frame.to_numpy(dtype), binary)], binary)
    assert (scores.dtype, scores.shape) == (dtype, (30, 1))
    model.check(scores)


@both_modes
def test_doubles_are_not_rounded_on_the_way(client, served, binary, probe_rows):
    model = served("doubles")
    splits = model.source.trees_to_dataframe().query("split_feature == 'rate'")
    rows = probe_rows(model.frame.to_numpy(), {2: splits["threshold"]})
    expected = model.source.predict(rows)
    assert (expected != model.source.predict(rows.astype(np.float32))).any()
    scores = infer(client, "doubles", [tensor(rows, binary)], binary)
    np.testing.assert_array_equal(scores.ravel(), expected)


@both_modes
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.bool_, np.float64])
def test_takes_other_types(client, served, binary, dtype):
    model = served("floats")
    rows = np.random.default_rng(0).integers(0, 3, (9, 3)).astype(dtype)
    scores = infer(client, "floats", [tensor(rows, binary)], binary)
    np.testing.assert_array_equal(scores.ravel(), model.source.inplace_predict(rows.astype(float)))


@both_modes
def test_categories_go_as_codes_in_a_matrix_or_by_name_in_columns(client, served, binary):
    model = served("towns")
    codes = model.frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    model.check(infer(client, "towns", [tensor(codes.to_numpy(float), binary)], binary))
    model.check(infer(client, "towns", as_columns(model.frame, binary), binary))
    text = model.frame.astype(object).fillna("").map(str).to_numpy(object)
    model.check(infer(client, "towns", [tensor(text, binary)], binary))
    listed = client.get_model_metadata("towns")["columns"][3]
    assert listed["categories"] == list(model.frame["city"].cat.categories)


@both_modes
def test_gives_several_outputs(client, served, binary):
    model = served("hashed")
    wanted = [triton.InferRequestedOutput(name, binary) for name in ("label", "leaf", "margin")]
    result = client.infer("hashed", as_columns(model.frame, binary), outputs=wanted)
    model.check(result.as_numpy("margin"))
    labels = [each.decode() if binary else each for each in result.as_numpy("label").ravel()]
    assert labels == list(model.source.predict(model.frame).ravel())
    leaves = model.source.calc_leaf_indexes(model.frame)
    np.testing.assert_array_equal(result.as_numpy("leaf"), leaves)


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_works_as_a_client_of_the_fil_backend_calls_it(client, served, compression):
    model = served("floats")
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("floats")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_config("floats")["input"][0]["data_type"] == "TYPE_FP32"
    assert "floats" in [each["name"] for each in client.get_model_repository_index()]
    rows = np.tile(model.frame.to_numpy(np.float32), (500, 1))
    result = client.infer(
        "floats",
        [tensor(rows, True)],
        model_version="1",
        request_id='a"b',
        request_compression_algorithm=compression,
    )
    expected = model.source.predict(xgboost.DMatrix(rows), validate_features=False)
    np.testing.assert_array_equal(result.as_numpy("output__0").ravel(), expected)
    assert result.get_response()["id"] == 'a"b'
    assert result.get_response()["model_version"] == model.hash


def test_a_version_pins_the_hash(client, served):
    model = served("floats")
    inputs = [tensor(model.frame.to_numpy(np.float32), True)]
    model.check(infer(client, "floats", inputs, True, model_version=model.hash))
    with pytest.raises(InferenceServerException, match=f"being served is {model.hash}"):
        infer(client, "floats", inputs, True, model_version=served("doubles").hash)


def request(**changes):
    given = {"name": "input__0", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}
    return {"inputs": [given | changes]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (request(shape=[1, 2], data=[1, 2]), "has 2 columns, but the model takes 3"),
        (request(shape=[2, 3]), "2 by 3 values"),
        (request(shape=[2**32 - 1, 2**32 - 1]), "values of its shape"),
        (request(shape=[-1, 3]), '"shape" holds -1'),
        (request(shape=[1, 1, 3]), "must be [rows, columns]"),
        (request(data=[[1, 2]]), "1 by 3 values"),
        (request(data=[1, "2", 3]), '"data" holds text'),
        (request(datatype="INT32", data=[1, 2.5, 3]), "holds 2.5"),
        (request(datatype="BF16"), '"BF16" is not supported'),
        (request(datatype="BYTES", data=["1", "x", "3"]), '"x" is not a number'),
        (request(parameters={"binary_data_size": 12}), "but 0 follow"),
        (request(parameters={"shared_memory_region": "/x"}), "shared_memory_region"),
        (request(name="age", shape=[3]), '"income", "rate"'),
        (request() | {"outputs": [{"name": "label"}]}, 'no output "label"'),
        ({"inputs": []}, "at least one"),
        ([], "must be an object"),
    ],
)
def test_says_what_is_wrong_with_a_request(server, served, body, cause):
    reply = server.send("/v2/models/floats/infer", body)
    assert (reply.status, reply.hash) == (400, served("floats").hash)
    assert cause in reply.json()["error"]


@pytest.mark.parametrize(
    ("datatype", "data", "more"),
    [
        ("FP32", bytes(8), b""),
        ("FP32", bytes(12), b"x"),
        ("BYTES", bytes(8) + b"\xff\xff\xff\xff", b""),
        ("BYTES", bytes(13), b""),
    ],
)
def test_binary_data_must_fit_exactly(server, datatype, data, more):
    head = json.dumps(request(datatype=datatype, parameters={"binary_data_size": len(data)}))
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = server.send("/v2/models/floats/infer", head.encode() + data + more, headers)
    assert reply.status == 400
    assert "binary data" in reply.json()["error"]

"""deepwood.spark, on a real cluster with two executors. Jobs are slow, so there are few."""

import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import functions
from sql_cases import CASES, TABLE, published

import deepwood
from bench.sql.spark_cluster import EXECUTORS, cluster

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    # The optimising compiler would take longer than it saves.
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    package = Path(deepwood.__path__[0]).parent
    with cluster(tmp_path_factory.mktemp("cluster"), [package], quick) as session:
        rows = session.createDataFrame(pa.table(TABLE))
        yield rows.repartition(4).localCheckpoint()


def collect(frame, *names):
    rows = sorted(frame.select("id", *names).collect())
    return [[row[name] for row in rows] for name in names]


def test_each_worker_opens_a_url_once_within_its_budget(table, cases):
    """It comes first, while each executor has only one Python worker."""
    case = cases["regression"]
    with published(case.path) as (url, _):
        for _ in range(2):
            scored = deepwood.spark.predict(table, url, memory="8M")
            assert collect(scored, "prediction") == [case.expected("score")]
        model = deepwood.spark._for_workers(url, "8M")

        def report(batches):
            list(batches)
            seen = f"{os.getppid()} {os.getpid()} {model.stats()['rows']} {model.context}"
            yield pa.record_batch({"seen": [seen]})

        # A barrier puts a task on each executor.
        each = table.sparkSession.range(EXECUTORS, numPartitions=EXECUTORS)
        seen = each.mapInArrow(report, "seen string", barrier=True).collect()
    workers = [text.split(" ", 3) for text in {row[0] for row in seen}]
    assert len({daemon for daemon, *_ in workers}) == len(workers) == EXECUTORS
    assert sum(int(rows) for _, _, rows, _ in workers) == 2 * len(TABLE)
    assert all("memory='8M', threads=1" in context for *_, context in workers)


def test_every_output_is_the_command_lines(table, cases):
    expected, scored = {}, table
    for name in CASES:
        case = cases[name]
        for output in case.outputs if name == "classes" else case.outputs[:1] + case.outputs[4:5]:
            columns = case.columns if name == "nameless" else None
            scored = deepwood.spark.predict(
                scored, case.path, columns=columns, output=output, name=f"{name} {output}"
            )
            expected[f"{name} {output}"] = case.expected(output)
    assert scored.columns == [*TABLE, *expected]
    assert dict(zip(expected, collect(scored, *expected), strict=True)) == expected


def test_column_types_names_vectors_and_bad_rows(table, cases):
    from pyspark.ml.functions import array_to_vector

    regression, classes, nameless = cases["regression"], cases["classes"], cases["nameless"]
    numbers = [functions.nvl(name, functions.lit(float("nan"))) for name in nameless.columns]
    frame = table.selectExpr(
        "id",
        "current_date() AS day",
        "map(1, 2) AS `a.map`",
        "cast(price AS decimal(12, 2)) AS Price",
        "flag",
        "cast(size AS tinyint) AS size",
        "cast(count AS decimal(38, 30)) AS COUNT",
        "colour",
        "if(id = 3, '1,4OO', cast(x AS string)) AS x",
    )
    frame = deepwood.spark.predict(frame, regression.path, on_bad_row="null")
    frame = deepwood.spark.predict(
        frame, classes.path, name="mid", output="probability", label="mid", on_bad_row="null"
    )
    scores, chances = collect(frame, "prediction", "mid")
    assert scores.pop(3) is chances.pop(3) is None
    assert scores == [s for row, s in enumerate(regression.expected("score")) if row != 3]
    assert chances == [s[1] for row, s in enumerate(classes.expected("score")) if row != 3]
    with pytest.raises(Exception, match='column "x": "1,4OO" is not a number'):
        collect(deepwood.spark.predict(frame, regression.path, name="strict"), "strict")

    forms = {
        "array": functions.array(*numbers),
        "vector": array_to_vector(functions.array(*numbers)),
        "struct": functions.struct(*nameless.columns),
    }
    for name, form in forms.items():
        table = deepwood.spark.predict(table, nameless.path, columns=[form], name=name)
    assert collect(table, *forms) == [nameless.expected("score")] * len(forms)


def test_the_way_that_older_versions_of_spark_take(table, cases, monkeypatch):
    monkeypatch.delattr(functions, "arrow_udf", raising=False)
    scored = deepwood.spark.predict(table.selectExpr("*", "1 AS `a.b`"), cases["classes"].path)
    assert scored.columns == [*TABLE, "a.b", "prediction"]
    expected = [TABLE["shop"].tolist(), cases["classes"].expected("score")]
    assert collect(scored, "shop", "prediction") == expected


def test_mistakes_show_before_any_job(table, cases):
    path = cases["regression"].path
    dated = table.withColumn("x", functions.current_date())
    for frame, options, message in [
        (table.drop("colour"), {}, 'lack the column "colour"'),
        (dated, {}, 'column "x" has the type'),
        (table, {"columns": ["x", "count"]}, "2 columns, but the model takes 6"),
        (table, {"columns": []}, "no columns"),
        (table, {"name": "X"}, "already"),
        (table, {"output": "label"}, "not a classifier"),
        (table, {"memory": "1K"}, "budget"),
    ]:
        with pytest.raises(deepwood.Error, match=message):
            deepwood.spark.predict(frame, path, **options)


def test_a_query_keeps_its_version_of_a_repositorys_model(table, cases, tmp_path):
    deepwood.repo.add(tmp_path / "r", "m", cases["regression"].path)
    scored = deepwood.spark.predict(table, f"{tmp_path}/r::m")
    deepwood.repo.add(tmp_path / "r", "m", cases["binary"].path)
    assert collect(scored, "prediction") == [cases["regression"].expected("score")]


def test_a_replaced_file_fails_the_job(table, cases, tmp_path):
    path = shutil.copy(cases["nameless"].path, tmp_path / "m.wood")
    context = deepwood.Context(memory="3M")
    scored = deepwood.spark.predict(
        table, deepwood.open(path, context=context), columns=cases["nameless"].columns
    )
    os.replace(shutil.copy(cases["hashed"].path, tmp_path), path)
    with pytest.raises(Exception, match="not the model that was pickled"):
        collect(scored, "prediction")

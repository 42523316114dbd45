"""A Spark cluster on loopback: a driver, and two executors that are processes of their own."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

EXECUTORS = 2


@contextlib.contextmanager
def cluster(folder: Path, python_path: Sequence[Path], java_options: str = "") -> Iterator[Any]:
    """Gives the session. Spark's files go in `folder`."""
    import pyspark
    from pyspark.sql import SparkSession

    # The workers write their logs under Spark's home.
    home = folder / "spark"
    home.mkdir()
    for name in "bin", "jars", "python":
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(str, python_path)),
    }
    settings = {
        "spark.master": f"local-cluster[{EXECUTORS},1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": java_options,
        "spark.executor.extraJavaOptions": java_options,
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": str(EXECUTORS),
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.task.maxFailures": "1",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with mock.patch.dict(os.environ, environment):
        session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    try:
        yield session
    finally:
        session.stop()

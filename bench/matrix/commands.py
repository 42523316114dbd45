"""`pack`, `open`, `verify` and `inspect`, beside the framework's own loading."""

import subprocess
import warnings
from collections.abc import Sequence
from functools import partial

from bench import product
from bench.matrix.models import Model
from bench.report import duration, size, table
from bench.timing import best_seconds


def _line(model: Model) -> list[str]:
    deepwood, packed = product.package(model.config), model.packed("blockset")

    def command(name: str) -> None:
        words = [str(model.config.program("deepwood")), name, str(packed)]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)

    calls = (
        model.load,
        partial(deepwood.pack, model.source_model(), model.file("timed.wood")),
        partial(deepwood.open, packed),
        partial(command, "verify"),
        partial(command, "inspect"),
    )
    times = (duration(best_seconds(call, seconds=0.02)) for call in calls)
    return [model.title, size(model.model_file.stat().st_size), size(packed.stat().st_size), *times]


def times(models: Sequence[Model]) -> str:
    warnings.simplefilter("ignore")
    header = ["Model", "Source", "Packed", "Framework's load", "`pack`", "`open`"]
    return table([*header, "`verify`", "`inspect`"], map(_line, models))

"""Writes tests/golden/v1/, where a model has no files yet. A released file is never made again."""

import hashlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import treelite
from golden_models import MODELS
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from wood_census import EVERYTHING, census

import deepwood
from deepwood import _native

FOLDER = Path(__file__).with_name("v1")
BLOCK_SIZE = 512  # so that small trees have several cells


def save_rows(rows, stem):
    if sparse.issparse(rows):
        path = stem.with_suffix(".svm")
        dump_svmlight_file(rows, np.zeros(rows.shape[0]), str(path))
    elif isinstance(rows, pd.DataFrame):
        path = stem.with_suffix(".csv")
        rows.to_csv(path, index=False)
    else:
        path = stem.with_suffix(".npy")
        np.save(path, rows)
    return path


def pack(model, path, layout):
    source = model.source
    if callable(source):
        number = 1 + ["blockset", "trex"].index(layout)
        packer = _native.Packer(bytes(path), 0, BLOCK_SIZE, False, None, number, 0)
        source(packer)
        packer.commit(lambda _: None)
        return
    with tempfile.NamedTemporaryFile() as saved:
        if isinstance(source, treelite.Model):
            source.serialize(saved.name)
            source = saved.name
        deepwood.pack(source, path, layout=layout, block_size=BLOCK_SIZE, **model.options)


def write(model, folder):
    folder.mkdir(parents=True)
    for layout in model.layouts:
        pack(model, folder / f"{layout}.wood", layout)
    for number, rows in enumerate(model.rows):
        path = save_rows(rows, folder / f"rows{number}")
        answers = {name: np.asarray(values) for name, values in model.answers(rows).items()}
        if "label" in answers:
            answers["label"] = answers["label"].astype(str)
        np.savez_compressed(path.with_suffix(".npz"), **answers)


def main():
    for name, make in MODELS.items():
        if not (FOLDER / name).exists():
            write(make(), FOLDER / name)
    sums = (
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(FOLDER)}\n"
        for path in sorted(FOLDER.glob("*/*"))
    )
    (FOLDER / "SHA256SUMS").write_text("".join(sums))
    used = set().union(*map(census, FOLDER.glob("*/*.wood")))
    print("No file uses:", *sorted(EVERYTHING - used), sep="\n  ", file=sys.stderr)


if __name__ == "__main__":
    main()

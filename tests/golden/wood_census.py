"""Which parts of version 1 a .wood file uses. It follows docs/format.md, and none of the C++."""

import struct
from types import SimpleNamespace

import pyarrow as pa

NONE = 2**32 - 1


def _names(text):
    return text.split(", ")


# Every choice that version 1 can store, in the order of its numbers.
CHOICES = {
    "section": _names(
        "none, totals, schema, directory, dictionary, probes, space, index, comparison"
    ),
    "layout": _names("blockset, trex"),
    "compressed": _names("no, yes"),
    "pages of trees": _names("one, several"),
    "workload": _names("latency, batch"),
    "leaf kind": _names("scalar, vector, linear"),
    "symmetric": _names("no, yes"),
    "leaf format": _names("f32, f64, terms"),
    "dictionary format": _names("f32, f64, terms"),
    "test bytes": _names("0, 1, 2, 3, 4"),
    "key bytes": _names("0, 1, 2, 3, 4, 5, 6, 7, 8"),
    "target bytes": _names("0, 1, 2"),
    "exits": _names("no, yes"),
    "test": _names("above, above with missing left, set, set with missing left"),
    "set": _names("bitmap, list"),
    "covers": _names("leb128, f32, f64"),
    "axis": _names("numbers, categories"),
    "lane": _names("u8, u16"),
    "keys": _names("i32, i64"),
    "sums": _names("float32, float64"),
    "head": _names("float32, float64"),
    "rounding": _names("float32, float64"),
    "coding": _names("number, names, values, hash"),
    "unknown": _names("error, missing, other"),
    "absent": _names("missing, zero, refused"),
    "offset": _names("adds, replaces"),
    "part": _names("category, equals, above, above or missing"),
    "rule": _names("argmax, above, at least"),
    "label": _names("integer, real, text, boolean"),
    "slot": _names("number, number or zero, category, truncated category, member, counter"),
    "when": _names("always, dense, sparse, float32, float64"),
    "step": _names(
        "add, multiply, average, divide, sigmoid, exp, exp2, softplus, signed square, hinge, "
        "softmax, sort, expectiles, argmax, expm1, log, square, at most, normalize, interpolate, "
        "blend, copy, add column, keep"
    ),
    "transform": _names(
        "add, multiply, divide, clip, log, log1p, above, steps, flush, drop zero, miss absent, "
        "refuse missing, refuse infinity, replace, equals, look up, look up known, hash"
    ),
    "set field": _names(
        "missing marker, tiny, refuse missing, refuse infinity, arrays hold codes, integers round, "
        "names were rewritten, labels from margins, steps to the label, spare columns, "
        "step in float32, hot features, typing, earlier typings, typing has float32, "
        "rounds arguments, raw transforms, transform of a part, several forests, weight"
    ),
}

# A field is name:type. A type is a letter of `struct`, s for text, or a record; [ makes it a list.
_RECORDS = {
    "Schema": "columns:[Column input:Input counters:[Counter forests:[Forest offset:B head:Head "
    "properties:[Property keys:B slots:[Slot raw:[I transforms:[Transform typings:[Typing "
    "raw_transforms:[I",
    "Column": "name:s coding:B names:[s values:[d unknown:B",
    "Input": "absent:B marker:d tiny:d no_missing:B no_infinity:B codes:B round:B rewritten:B",
    "Counter": "parts:[Part width:I pilots:[I hashes:[Q values:[f",
    "Part": "column:I kind:B value:d transform:I",
    "Forest": "sums:B bases:[d",
    "Head": "precision:B to_margin:[Step link:[Step targets:[Target from_margins:B to_label:[Step "
    "spare:I",
    "Step": "op:B arguments:[d first:I count:I float32:B",
    "Target": "rule:B threshold:d type:B labels:[s",
    "Property": "key:s value:s",
    "Slot": "source:I feature:I kind:B rounding:B members:[d output:I transform:I hot:[I",
    "Transform": "op:B arguments:[d after:I typing:I rounds:B when:B",
    "Typing": "columns:[I earlier:[I has_float32:B",
    "Probe": "keys:[q raw:[d sums:[d",
    "Axis": "slot:I categories:B marks:[q places:[H",
    "Cost": "reads:d bytes:d seconds:d",
    "Comparison": "workload:B sampled:B blockset:Cost trex:Cost cell_size:I curve:[I",
}


def _decode(data, kind):
    at = 0

    def read(kind):
        nonlocal at
        if kind == "s":
            return bytes(read("[B"))
        if kind[0] == "[":
            return [read(kind[1:]) for _ in range(read("I"))]
        if kind in _RECORDS:
            fields = (field.split(":") for field in _RECORDS[kind].split())
            return SimpleNamespace(**{name: read(inner) for name, inner in fields})
        (value,) = struct.unpack_from("<" + kind, data, at)
        at += struct.calcsize("<" + kind)
        return value

    value = read(kind)
    assert at == len(data)
    return value


def _unzstd(frame):
    return pa.CompressedInputStream(pa.BufferReader(frame), "zstd").read()


def _unit(file, holder, at):
    """What the reference at that place in `holder` points to."""
    place = int.from_bytes(holder[at : at + 8], "little")
    return file[place % 2**40 :][: place >> 40]


def _cell_uses(file, cell, compressed, dictionary_format):
    cell = _unzstd(cell) if compressed else cell
    header = struct.unpack_from("<3H4BHI", cell, 12)
    splits, exits, leaves, test_bytes, key_bytes, target_bytes, leaf_format, _, _ = header
    yield from [("target bytes", target_bytes), ("exits", exits > 0)]
    if leaves:
        yield "leaf format", leaf_format
    tests_at = 28 + 8 * (splits // 16 + 1)
    targets_at = tests_at + splits * (test_bytes + key_bytes)
    exits_at = targets_at + (splits + 1) * target_bytes
    set_at = exits_at + 12 * exits
    for at in range(tests_at, targets_at, test_bytes + key_bytes or 1):
        yield from [("test bytes", test_bytes), ("key bytes", key_bytes), ("test", cell[at] & 3)]
    while set_at < exits_at + 12 * exits + 4 * header[-1]:
        (word,) = struct.unpack_from("<I", cell, set_at)
        yield "set", word & 1
        set_at += 4 + 4 * (word >> 1)
    for at in range(targets_at, exits_at, target_bytes or 1):
        if int.from_bytes(cell[at : at + target_bytes], "little") >= exits + leaves:
            yield "dictionary format", dictionary_format
    if exits <= splits:
        notes = _unzstd(_unit(file, cell, 0))
        ends = [at for at, byte in enumerate(notes) if byte < 128]
        yield "covers", notes[ends[splits - exits] + 1]
    for at in range(exits_at, exits_at + 12 * exits, 12):
        yield from _cell_uses(file, _unit(file, cell, at), compressed, dictionary_format)


def _schema_uses(schema):
    rules, head = schema.input, schema.head
    steps = head.to_margin + head.link + head.to_label
    parts = [part for counter in schema.counters for part in counter.parts]
    transforms = []
    for last in [user.transform for user in schema.slots + parts] + schema.raw_transforms:
        while last != NONE:
            transforms.append(schema.transforms[last])
            last = transforms[-1].after
    typings = [schema.typings[t.typing] for t in transforms if t.typing != NONE]

    yield from [("keys", schema.keys), ("offset", schema.offset), ("absent", rules.absent)]
    yield "head", head.precision
    for choice, records, field in [
        ("coding", schema.columns, "coding"),
        ("unknown", [column for column in schema.columns if column.coding], "unknown"),
        ("part", parts, "kind"),
        ("sums", schema.forests, "sums"),
        ("step", steps, "op"),
        ("rule", head.targets, "rule"),
        ("label", head.targets, "type"),
        ("slot", schema.slots, "kind"),
        ("rounding", schema.slots, "rounding"),
        ("transform", transforms, "op"),
        ("when", transforms, "when"),
    ]:
        yield from ((choice, getattr(record, field)) for record in records)
    fields = {
        "missing marker": rules.marker == rules.marker,
        "tiny": rules.tiny,
        "refuse missing": rules.no_missing,
        "refuse infinity": rules.no_infinity,
        "arrays hold codes": rules.codes,
        "integers round": rules.round,
        "names were rewritten": rules.rewritten,
        "labels from margins": head.from_margins,
        "steps to the label": head.to_label,
        "spare columns": head.spare,
        "step in float32": any(step.float32 for step in steps),
        "hot features": any(slot.hot for slot in schema.slots),
        "typing": typings,
        "earlier typings": any(typing.earlier for typing in typings),
        "typing has float32": any(typing.has_float32 for typing in typings),
        "rounds arguments": any(transform.rounds for transform in transforms),
        "raw transforms": schema.raw_transforms,
        "transform of a part": any(part.transform != NONE for part in parts),
        "several forests": len(schema.forests) > 1,
    }
    yield from (("set field", CHOICES["set field"].index(name)) for name in fields if fields[name])


def _file_uses(file):
    assert file[:12] == b"\x89WOOD\r\n\x1a\1\0\0\0"
    sections = {}
    for kind, _, size, offset, _ in struct.iter_unpack("<HHIQQ", file[40:376]):
        sections[CHOICES["section"][kind]] = file[offset : offset + size]
        yield "section", kind
    layout, compressed, dictionary_format = sections["totals"][:3]
    yield from [("layout", layout), ("compressed", compressed)]
    yield from _schema_uses(_decode(sections["schema"], "Schema"))
    assert _decode(sections["probes"], "[Probe")
    if "comparison" in sections:
        yield "workload", _decode(sections["comparison"], "Comparison").workload
    if sections.get("index"):
        axes = _decode(sections["space"], "[Axis")
        yield from (("axis", axis.categories) for axis in axes)
        yield "lane", any(len(axis.marks) > 255 for axis in axes)

    directory = sections["directory"]
    yield "pages of trees", len(directory) > 12
    for at in range(0, len(directory), 12):
        page = _unit(file, directory, at)
        for tree in range(0, len(page), 88):
            yield from [("leaf kind", page[tree + 18]), ("symmetric", page[tree + 19])]
            if struct.unpack_from("<d", page, tree + 64) != (1,):
                yield "set field", CHOICES["set field"].index("weight")
            yield from _cell_uses(file, _unit(file, page, tree), compressed, dictionary_format)


def census(path):
    """The pairs of a choice and its value that the file uses."""
    return {(choice, CHOICES[choice][number]) for choice, number in _file_uses(path.read_bytes())}


EVERYTHING = {(choice, value) for choice, values in CHOICES.items() for value in values}
EVERYTHING -= {("test bytes", "0"), ("key bytes", "0")}  # which no file has

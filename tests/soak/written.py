"""The graphs that dtbdd writes, run in batches on several threads, beside the library that they came from."""

import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd

import dtbdd
from dtbdd.errors import UndecidedError, UnsupportedError
from dtbdd.formats.onnx.writer import categories
from tests.soak.subjects import REJECTIONS, Outputs
from tests.soak.texts import LANGUAGES, Text

# Links are computed with other code for exp and log than the libraries', in float64 and in float32.
LINK_ERRORS = {False: 1e-14, True: 1e-6}
THREADS = 3  # A default session has one for each core, and so only one on some machines.
SHARED_OUT = 64  # onnxruntime shares a batch out among its threads in another way from 50 rows on.


class Graph:
    """Takes the tables that the library takes. It also shows the tensor `raw`, which is no output of the file."""

    def __init__(self, source, digits=False, **options):
        self.digits = digits  # To CatBoost, "7" is the category 7, so its graph may take that as a number.
        with tempfile.TemporaryDirectory() as folder:
            dtbdd.save(source, path := Path(folder) / "model.onnx", **options)
            self.data = path.read_bytes()
        proto = onnx.load_model_from_string(self.data)
        if any(node.output == ["raw"] for node in proto.graph.node):
            proto.graph.output.add(name="raw")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(proto.SerializeToString(), options)

    def feed(self, table):
        types = {"tensor(double)": np.float64, "tensor(float)": np.float32, "tensor(string)": object}
        ports, table = self.session.get_inputs(), pd.DataFrame(table).astype(object)
        if len(ports) == 1:
            blocks = [table]
        elif all(port.name in table for port in ports):
            blocks = [table[[port.name]] for port in ports]
        else:
            blocks = [table.iloc[:, [at]] for at in range(len(ports))]
        feed = {}
        for port, block in zip(ports, blocks, strict=True):
            words = any(isinstance(x, str) for x in block.to_numpy().ravel())
            if port.type != "tensor(string)" and words and not self.digits:
                raise TypeError("this input takes numbers, though numpy would make them of digits")
            feed[port.name] = block.to_numpy().astype(types[port.type])
        return feed

    def __call__(self, table):
        feed, names = self.feed(table), [port.name for port in self.session.get_outputs()]
        rows = np.resize(np.arange(len(table)), max(len(table), SHARED_OUT))
        batch = self.session.run(None, {name: x[rows] for name, x in feed.items()})
        found = {name: x[: len(table)] for name, x in zip(names, batch, strict=True)}
        return Outputs(found.get("label"), found.get("probabilities", found.get("values")), found.get("raw"))


def as_relative(subject):
    """The graph of `subject` as one more export of it, or None if it is refused or needs codes."""
    try:
        graph = Graph(subject.source, subject.library == "catboost")
    except UnsupportedError:
        return None
    if goes_by_code(dtbdd.load(subject.source).schema):
        return None

    def run(table):
        return graph(table)._replace(raw=None)

    own = {"name": "written", "source": graph.data, "run": run, "library": "written", "indices": False}
    return replace(subject, **own, plain=None, is_plain=False)


def judge(source, run, tables, tally, dtype="float64", exact=True):
    """The graph, and then the SQL or the C; the table picks which engine. Returns a fault, or None."""
    language = LANGUAGES[zlib.crc32(str(tables[0]).encode()) % len(LANGUAGES)]
    for own in None, language:
        if fault := _judge(own, source, run, tables, tally, dtype, exact):
            return f"as {own or 'ONNX'}, {fault}"
    return None


def _judge(language, source, run, tables, tally, dtype, exact):
    """Hold the graph, or the text in a `language`, to the library's `run` on `tables` and on the model's vectors.

    Labels must be equal, and with `exact` raw scores bit for bit.
    """
    try:
        model = dtbdd.load(source)
    except UnsupportedError:
        return None  # Counted with the pairs.
    try:
        if language:
            graph = Text(model, language, dtype=dtype, **_by_code(model))
        else:
            graph = Graph(source, model.source.startswith("CatBoost"), dtype=dtype, **_by_code(model))
    except (UnsupportedError, UndecidedError) as error:
        tally.notes[f"not written as {language or 'ONNX'}", str(error).partition(": ")[2][:80]] += 1
        return None
    # XGBoost adds dart's trees in one way for a DMatrix, and in another in place, as dtbdd reads a file.
    exact = exact and not (isinstance(source, bytes) and b'"weight_drop"' in source)
    exact = exact and (not language or graph.is_exact)
    if (
        not language
        and dtype == "float64"
        and not (result := dtbdd.compare(source, graph.data, strict=True, **_by_code(model)))
    ):
        return f"strict: {result}"
    vectors = dtbdd.vectors(model, domain=dtbdd.Domain(dtype=dtype)).X
    if hasattr(tables[0], "columns") and not goes_by_code(model.schema):
        vectors = pd.DataFrame(vectors).set_axis(tables[0].columns, axis=1)
    worst, spread = 0.0, 1.0
    if language and not graph.is_exact:  # Sums in another type part by a share of their terms, which may cancel.
        spread = max(1.0, model.entries.reach(model.nodes.roots).max() + np.abs(model.base).max())
    for table in *tables, vectors:
        table = _as_float32(table) if dtype == "float32" else table
        try:
            theirs = run(table)
            ours = graph(_as_codes(table) if goes_by_code(model.schema) else table)
        except REJECTIONS as error:
            tally.notes["written", f"a table is not taken: {str(error)[:60]}"] += 1
            continue
        tally.counts["written rows"] += len(table)
        if theirs.label is not None and ours.label is not None:
            wrong = np.flatnonzero(np.ravel(theirs.label).astype(object) != ours.label.astype(object))
            if len(wrong):
                return f"label: {_row(table, wrong[0])} gives {theirs.label[wrong[0]]} and {ours.label[wrong[0]]}"
        for part, gap in _gaps(model, theirs, ours).items():
            float32 = getattr(getattr(model, "arithmetic", None), "gives_float32", False)
            if gap.max() > (0 if part == "raw" and exact else LINK_ERRORS[float32] * spread):
                return f"{part}: {_row(table, gap.argmax())} is off by {gap.max():.3g} of its size"
            worst = max(worst, gap.max() * (part == "raw"))
    tally.counts["written"] += 1
    if worst:
        tally.notes["written", f"{model.source}: raw scores within 1e{np.ceil(np.log10(worst)):.0f}, not exact"] += 1
    return None


def goes_by_code(schema):
    try:
        return categories.goes_by_code(schema)
    except UnsupportedError:  # It wants to be told.
        return True


def _by_code(model):
    return {"domain": dtbdd.Domain(categories="code")} if goes_by_code(model.schema) else {}


def _as_codes(table):
    coded = {name: table[name].cat.codes.replace(-1, np.nan) for name in pd.DataFrame(table).select_dtypes("category")}
    return table.assign(**coded) if coded else table


def _as_float32(table):
    if not hasattr(table, "columns"):
        return table.astype(np.float32)
    return table.astype(dict.fromkeys(table.select_dtypes("float").columns, np.float32))


def _gaps(model, theirs, ours):
    """Per row, how far apart the raw scores and the linked ones are, relative to their size and at least to 1."""
    pairs = {}
    if theirs.raw is not None and ours.raw is not None:
        pairs["raw"] = theirs.raw, ours.raw
    if theirs.values is not None and ours.values is not None:
        plain = not hasattr(model, "link") or (model.link.name == "identity" and theirs.raw is None)
        pairs["raw" if plain else "linked"] = theirs.values, ours.values
    found = {}
    for part, pair in pairs.items():
        left, right = (np.reshape(x, (len(x), -1)).astype(np.float64) for x in pair)
        right = right[:, -left.shape[1] :]  # A library may give only the second class.
        found[part] = np.where(left == right, 0, np.abs(left - right) / np.maximum(np.abs(left), 1)).max(axis=1)
    return {part: np.nan_to_num(gap, nan=np.inf) for part, gap in found.items()}


def _row(table, at):
    return pd.DataFrame(table).iloc[at].tolist()

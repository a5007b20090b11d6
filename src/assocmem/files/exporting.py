"""Write patterns to a file that `read` and other programs understand.

Which texts and shapes survive a table depends on all that the reader recognises. So an export is rehearsed:
its first patterns, and any with unusual names, are written to a scratch file and read back.
"""

import logging
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import cast, get_args

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits
from assocmem.core.messages import quoted
from assocmem.core.names import Id, as_texts
from assocmem.core.patterns import Patterns
from assocmem.files.csv_lines import TextColumn
from assocmem.files.matrices import write_npz
from assocmem.files.options import Layout
from assocmem.files.pattern_writers import Form, write_patterns
from assocmem.files.reading import read
from assocmem.files.source import FilePath, ending
from assocmem.files.writing import atomic_binary_output, text_output
from assocmem.inputs.options import TableLayout
from assocmem.inputs.probabilities import ProbabilityMatrix

logger = logging.getLogger("assocmem.files")

_JSON_ENDINGS = (".jsonl", ".ndjson")
# The most columns that a spreadsheet opens, less one for the ids.
_MAX_WIDE_FEATURES = 16_383
# The first patterns are rehearsed, up to either of these. That shows their layout, in milliseconds.
_REHEARSED_PATTERNS, _REHEARSED_ONES = 500, 4000
# A word of at most this many letters may mean something to the reader, as id, NA and null do.
_LONGEST_KEYWORD = 4
# A name with one of these could be taken for a list of names.
_LIST_MARKS = " ,;|[({\t\n"


def export(
    path: FilePath,
    batches: Iterable[Patterns],
    *,
    layout: Layout | None = None,
    inputs: Iterable[FilePath] = (),
) -> None:
    """Write one or more batches with the same features to .csv, .tsv, .jsonl, .fps or .npz, or to "-".

    A file appears whole or not at all, and never replaces an input. What would not read back is refused.
    """
    name, kind = ("standard output", ".csv") if str(path) == "-" else (str(path), ending(path))
    if kind not in (".csv", ".tsv", *_JSON_ENDINGS, ".fps", ".npz"):
        raise ValueError(f"{path}: the name must end in .csv, .tsv, .jsonl, .fps or .npz")
    if layout not in (None, *get_args(Layout)):
        raise ValueError(f"layout must be one of {', '.join(get_args(Layout))}, got {layout!r}")
    if layout and kind in (".fps", ".npz"):
        raise ValueError(f"{path}: only a table has a layout")
    rest = iter(batches)
    first = next(rest)
    if _is_matrix(first) and (kind in (".fps", ".npz") or layout not in (None, "wide")):
        raise _refusal(name, "its cells are probabilities", ["a .csv file in the wide layout"])
    if kind == ".npz":
        with atomic_binary_output(path, inputs=inputs) as binary:
            write_npz(binary, first.vocabulary, _fit_for_npz(name, chain([first], rest)))
        _note_attachments(name, first, has_names=False)
        return
    with text_output(path, inputs=inputs) as stream:
        rehearsal = _Rehearsal(name, chain([first], rest))
        form, option = rehearsal.choose(_forms(first, kind, layout))
        write_patterns(
            stream, form, chain(rehearsal.taken, (rehearsal.checked(batch, form, option) for batch in rest))
        )
    if option:
        logger.info("%s: to read this back, say that its layout is %s", name, option)
    if first.vocabulary.is_named and not form.has_feature_names:
        logger.info("%s has no place for the feature names", name)
    if first.frequencies is not None and not form.has_frequencies:
        logger.info("%s has no place for the frequencies", name)
    _note_attachments(name, first, has_names=form.layout == "long")


def _note_attachments(name: str, patterns: Patterns, *, has_names: bool) -> None:
    if patterns.names is not None and not has_names:
        logger.info("%s has no place for the names of the patterns", name)
    if patterns.schema is not None and not _is_matrix(patterns):
        logger.info("%s has no place for the memory's schema (%s)", name, patterns.schema.kind)


def _is_matrix(patterns: Patterns) -> bool:
    return isinstance(patterns.schema, ProbabilityMatrix)


def _forms(patterns: Patterns, kind: str, layout: Layout | None) -> list[Form]:
    """Return the forms to try, the best first: long for sets, and wide for features that have an order."""
    if kind == ".fps":
        return [Form(kind, None)]
    if _is_matrix(patterns):
        return [Form(kind, "probabilities")]
    layouts: list[Layout]
    if layout:
        layouts = [layout]
    elif patterns.frequencies is not None or patterns.names is not None:
        layouts = ["long"]
    elif kind in _JSON_ENDINGS:
        layouts = ["list", "long"]
    elif patterns.vocabulary.has_column_order and 0 < patterns.n_features <= _MAX_WIDE_FEATURES:
        layouts = ["wide", "long", "list"]
    else:
        layouts = ["long", "list"]
    names = "".join(as_texts(patterns.features)) if patterns.vocabulary.is_named else ""
    may_be_split = patterns.frequencies is None and any(mark in names for mark in _LIST_MARKS)
    forms = []
    for each in layouts:
        if each != "long" or not may_be_split:
            forms.append(Form(kind, each))
        if each == "long":
            forms.append(Form(kind, each, says_present=True))
    return forms


class _Rehearsal:
    """Tries forms on the first patterns of an export, which are all of a small one."""

    def __init__(self, name: str, batches: Iterator[Patterns]) -> None:
        self._name = name
        self.taken: list[Patterns] = []
        self._head: list[Patterns] = []
        self._others: list[Patterns] = []
        n_patterns = n_ones = 0
        for batch in batches:
            self.taken.append(batch)
            totals = n_ones + np.cumsum(batch.weights[: _REHEARSED_PATTERNS - n_patterns])
            n_fitting = int(totals.searchsorted(_REHEARSED_ONES)) + 1
            self._head.append(batch[: min(n_fitting, len(totals))])
            if len(self._head[-1]) < len(batch):
                self._others = [
                    _with_unusual_ids(batch[len(self._head[-1]) :]),
                    _with_unusual_features(batch),
                ]
                break
            n_patterns, n_ones = n_patterns + len(batch), n_ones + int(batch.weights.sum())

    def choose(self, forms: Sequence[Form]) -> tuple[Form, TableLayout | None]:
        """Return the first form that reads back, if possible unaided, and the layout that reading needs."""
        sample = [*self._head, *self._others]
        for form, option in [*((form, None) for form in forms), *((form, form.layout) for form in forms)]:
            if _fault(form, option, sample) is None:
                return form, option
        raise self._refusal(forms[0], sample)

    def checked(self, batch: Patterns, form: Form, option: TableLayout | None) -> Patterns:
        """Return a later batch, once its unusual ids have read back."""
        unusual = _with_unusual_ids(batch)
        # They mostly pass alone, which is quicker.
        if _fault(form, option, [unusual]) and _fault(form, option, [*self._head, unusual]):
            raise self._refusal(form, [*self._head, unusual])
        return batch

    def _refusal(self, form: Form, sample: Sequence[Patterns]) -> ValueError:
        others = _forms(sample[0], ".jsonl", None)[0], *_forms(sample[0], form.ending, None)
        ways = [
            f"the {other.layout} layout" if other.ending == form.ending else "a .jsonl file"
            for other in others
            if _fault(other, None, sample) is None
        ]
        fault = _fault(form, form.layout, sample) or _fault(form, None, sample)
        names = chain(sample[0].features, *(batch.ids for batch in sample))
        if sample[0].n_features and not _is_matrix(sample[0]) and not _npz_fault(names):
            ways.append("a .npz file")
        return _refusal(self._name, fault, ways)


def _refusal(name: str, fault: str | None, ways: Iterable[str]) -> ValueError:
    choices = " or ".join(dict.fromkeys(ways))
    way_out = f"choose {choices}" if choices else "only a saved memory can hold that"
    return ValueError(f"{name} would not read back as it is stored ({fault}); {way_out}")


def _npz_fault(names: Iterable[Id]) -> str | None:
    """NumPy pads text with NULs, and so loses one that ends a name."""
    cut = next((name for name in names if isinstance(name, str) and name.endswith("\0")), None)
    return None if cut is None else f"{quoted(cut)} would change"


def _fit_for_npz(name: str, batches: Iterable[Patterns]) -> Iterator[Patterns]:
    for number, batch in enumerate(batches):
        if not batch.n_features:
            raise _refusal(name, "it has no features", [])
        is_new = number == 0 and batch.vocabulary.is_named
        if fault := _npz_fault(chain(batch.ids, batch.features if is_new else ())):
            raise _refusal(name, fault, [])
        yield batch


def _unusual(names: Sequence[Id]) -> NDArray[np.intp]:
    """Return where a name is a short word, has an end that is no letter or digit, or is not printable."""
    try:
        cells = TextColumn.from_texts(cast(Sequence[str], names))
        is_printable = cells.data.replace(b"\0", b"").decode().isprintable()
        is_printable &= cells.lengths.sum() == np.count_nonzero(np.frombuffer(cells.data, np.uint8))
    except (TypeError, UnicodeError):  # some are numbers, or no text that UTF-8 can hold
        is_printable = False
    if not is_printable:
        cells = TextColumn.from_texts([text if text.isprintable() else "" for text in map(str, names)])
    codes = np.frombuffer(cells.data, np.uint8)
    first, last = codes[cells.starts].view("S1"), codes[cells.starts + cells.lengths - 1].view("S1")
    is_word = (cells.lengths <= _LONGEST_KEYWORD) & ~np.strings.isdigit(last)
    return np.flatnonzero(is_word | ~np.strings.isalnum(first) | ~np.strings.isalnum(last))


def _with_unusual_ids(batch: Patterns) -> Patterns:
    return batch[:0] if batch.ids.dtype == np.int64 else batch[_unusual(batch.ids.tolist())]


def _with_unusual_features(like: Patterns) -> Patterns:
    """Return a made-up pattern that has every feature with an unusual name."""
    names = like.features if like.vocabulary.is_named else ()
    columns = _unusual(names).astype(np.int32)
    bits = SparseBits(np.array([0, len(columns)]), columns, like.n_features)
    return Patterns(
        bits, ids=["a made-up pattern"], features=like.vocabulary, names=None if like.names is None else [""]
    )


def _fault(form: Form, option: TableLayout | None, batches: Sequence[Patterns]) -> str | None:
    """Write patterns and read them back. Return the first thing that differs, if any does."""
    if not any(map(len, batches)):
        return None
    with tempfile.TemporaryDirectory() as folder, _without_notes_on(folder):
        file = Path(folder, "export" + form.ending)
        try:
            with file.open("w", encoding="utf-8", newline="") as stream:
                write_patterns(stream, form, batches)
            back = read(file, layout=option)
        except ValueError as error:
            return str(error).removeprefix(str(file)).lstrip(":, ").partition("; ")[0]
    if form.layout in (None, "bits", "wide", "probabilities") and back.n_features != batches[0].n_features:
        return f"{batches[0].n_features:,} features would come back as {back.n_features:,}"
    rows = _rows(back, form)
    for id, features in chain.from_iterable(_rows(batch, form) for batch in batches):
        id_back, features_back = next(rows, (None, {}))
        if id_back != id:
            return f"the id {quoted(id)} would change"
        if features_back != features:
            changed = [name for name in features if features_back.get(name, "") != features[name]]
            return (
                f"the feature {quoted(changed[0])} would change"
                if changed
                else f"{quoted(id)} would gain features"
            )
    return None if next(rows, None) is None else "there would be more patterns"


def _rows(patterns: Patterns, form: Form) -> Iterator[tuple[str, dict[str, float | None]]]:
    """Yield what a form holds of each pattern: its id, and its features with their frequencies."""
    bits = patterns.bits.to_sparse()
    names = patterns.features if form.has_feature_names else range(patterns.n_features)
    features = [str(names[column]) for column in bits.indices.tolist()]
    is_matrix = form.layout == "probabilities"
    unstated = 1.0 if is_matrix else None
    frequencies = [unstated] * len(features)
    if form.has_frequencies and patterns.frequencies is not None:
        frequencies = [unstated if math.isnan(value) else value for value in patterns.frequencies.tolist()]
    for id, (start, stop) in zip(patterns.ids.tolist(), pairwise(bits.starts.tolist()), strict=True):
        # A long table's frequency of 0 is read as absent, which means the same.
        yield (
            str(id),
            {features[at]: frequencies[at] for at in range(start, stop) if is_matrix or frequencies[at] != 0},
        )


@contextmanager
def _without_notes_on(folder: str) -> Iterator[None]:
    def is_wanted(record: logging.LogRecord) -> bool:
        return folder not in record.getMessage()

    logger.addFilter(is_wanted)
    try:
        yield
    finally:
        logger.removeFilter(is_wanted)

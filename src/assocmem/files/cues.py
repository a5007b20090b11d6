"""Read the cues for a memory: from a file or a frame, whole or in batches, or as they are typed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Unpack

from assocmem.core.checks import check_count
from assocmem.core.names import Vocabulary, as_ids
from assocmem.core.patterns import Frame
from assocmem.core.schema import Schema
from assocmem.files.options import ReadKeywords, ReadOptions
from assocmem.files.reading import load_values, open_patterns
from assocmem.files.records import RecordReader
from assocmem.files.source import FilePath
from assocmem.inputs.codec import Codec
from assocmem.inputs.content import Request
from assocmem.inputs.cue_text import check_names, note_misfits, typed_cues
from assocmem.inputs.cues import Cues, align_cues, batch_cues, cues_of
from assocmem.inputs.options import Setting
from assocmem.inputs.probabilities import ProbabilityMatrix
from assocmem.inputs.records import RecordSchema, typed_records
from assocmem.inputs.thermometer import Thermometer
from assocmem.inputs.values import Values, typed_values

# Few enough that answers begin to come at once, and enough to keep every core busy.
CUES_A_BATCH = 1 << 16


class Stored(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def schema(self) -> Schema | None: ...


class AnyMemory(Protocol):
    """A memory, here or on a cluster."""

    @property
    def contents(self) -> Stored: ...


def read_cues(
    path: FilePath | Frame,
    memory: AnyMemory,
    *,
    keep: Sequence[str] = (),
    thermometer: Thermometer | None = None,
    intensities: bool = False,
    **options: Unpack[ReadKeywords],
) -> Cues:
    """Read all the cues of a file or a frame, as the command line does.

    The memory's features show the layout, and where a name ends. NA, and a blank in a table that has zeros,
    is unknown. A long table that says "absent" anywhere leaves all unlisted features unknown.

    Parameters
    ----------
    path : path, "-" for standard input, or a frame
        It may be a GA4GH phenopacket or a folder of them, whose excluded signs are absent.
    memory : Memory
    keep : sequence of str
        Columns whose text is to come back in `.columns`.
    thermometer : Thermometer, optional
        The table holds numbers, to be coded as the memory's were.
    intensities : bool
        The table holds raw brightness, as `Cues.from_intensities` takes it. Columns that are no features of
        the memory, such as a spot's place, are left out.
    **options
        Those of `read`.

    Returns
    -------
    Cues
        With `.ids`, and `.labels` if there is a column `label`.

    Examples
    --------
    >>> memory = am.Memory(am.read("examples/blends.csv"))
    >>> cues = am.read_cues("examples/tastings.csv", memory)
    >>> cues.ids[1], memory.recall(cues).ids[1], cues.labels[1]
    ('duck', 'five-spice', 'five-spice')
    """
    reader = CueReader(memory.contents, thermometer, are_intensities=intensities)
    return reader.whole(path, ReadOptions(**options), keep)


def iter_cues(
    path: FilePath | Frame,
    memory: AnyMemory,
    *,
    n_cues: int = CUES_A_BATCH,
    keep: Sequence[str] = (),
    **options: Unpack[ReadKeywords],
) -> Iterator[Cues]:
    """Read the cues of a file in batches, so that it may be larger than RAM.

    Parameters
    ----------
    path, memory, keep, **options
        As for `read_cues`.
    n_cues : int
        The most cues in a batch.

    Yields
    ------
    Cues
        At least one batch. Cues without ids are numbered through the file.

    Examples
    --------
    >>> memory = am.Memory(am.read("examples/blends.csv"))
    >>> [len(memory.recall(cues)) for cues in am.iter_cues("examples/tastings.csv", memory, n_cues=2)]
    [2, 1]
    """
    check_count("n_cues", n_cues, least=1)
    batches = CueReader(memory.contents).batches(path, ReadOptions(**options), keep, n_cues)
    return (cues[start : start + n_cues] for cues in batches for start in range(0, max(1, len(cues)), n_cues))


def parse_cues(
    texts: str | Sequence[str],
    memory: AnyMemory,
    *,
    absent: str | Sequence[str] | None = None,
    thermometer: Thermometer | None = None,
) -> Cues:
    """Read cues as they are typed after `--cue`.

    Parameters
    ----------
    texts : str, or one for each cue
        Feature names as "a,b", results as "a+,b-", or a word of bits, hex digits, letters or a hash.
    memory : Memory
    absent : str, or one for each cue, optional
        The features that a cue is known to lack. All that are in neither list are then unknown.
    thermometer : Thermometer, optional
        The texts are values, as "3,,0.5" or as "sweet=3,bitter=0.5".

    Returns
    -------
    Cues
        Each has its text as its id.

    Examples
    --------
    >>> memory = am.Memory({"flu": {"fever", "sore throat"}, "measles": {"fever", "rash"}})
    >>> memory.recall(am.parse_cues("Fever", memory, absent="rash")).ids[0]
    'flu'
    """
    listed = [texts] if isinstance(texts, str) else list(texts)
    lacked = [absent] if isinstance(absent, str) else absent
    return CueReader(memory.contents, thermometer).typed(listed, lacked, "the cues")


@dataclass(frozen=True)
class CueReader:
    """Reads cues for one memory. `excused` are the options that may have been meant for the store's file."""

    stored: Stored
    thermometer: Thermometer | None = None
    excused: Collection[Setting] = ()
    are_intensities: bool = False

    def __post_init__(self) -> None:
        if self.are_intensities and (self.thermometer or isinstance(self.stored.schema, RecordSchema)):
            raise ValueError(
                "intensities are readings of bits, so they go neither with levels nor with records"
            )

    def whole(self, path: FilePath | Frame, options: ReadOptions, keep: Sequence[str] = ()) -> Cues:
        [cues] = self.batches(path, options, keep, None)
        return cues

    def batches(
        self, path: FilePath | Frame, options: ReadOptions, keep: Sequence[str], n_rows: int | None
    ) -> Iterator[Cues]:
        """Yield at least one batch, of about `n_rows` cues or else of all."""
        keep = [keep] if isinstance(keep, str) else keep
        if isinstance(schema := self.stored.schema, RecordSchema):
            yield from RecordReader(path, options, self.excused).cues(
                schema, self.stored.vocabulary, keep, n_rows
            )
            return
        if self.thermometer is not None:
            request = Request(store=self.thermometer.inputs, keep=keep, excused=self.excused)
            yield _coded(load_values(path, options, request), self.thermometer)
            return
        if self.are_intensities:
            # All the spots come at once, as it takes all of them to tell dark from lit.
            request = Request(store=self.stored.vocabulary, keep=keep, excused=self.excused)
            yield Cues.from_intensities(load_values(path, options, request, are_intensities=True))
            return
        store, n_before = self._names, 0
        request = replace(self._request, keep=keep)
        with open_patterns(path, options, request, is_streamed=n_rows is not None) as stream:
            for batch in [stream.whole()] if n_rows is None else stream.batches(n_rows):
                cues = batch_cues(batch)
                if cues.given_ids is None:
                    cues.given_ids = as_ids(range(n_before, n_before + len(cues)))
                n_before += len(cues)
                yield self._aligned(cues, stream.origin.name)
        if store is self.stored.vocabulary:
            note_misfits(
                cues.vocabulary,
                store,
                stream.origin.name,
                lacking_are="unknown" if request.are_tests else "0",
            )

    def typed(self, texts: Sequence[str], absent: Sequence[str] | None, origin: str) -> Cues:
        if isinstance(schema := self.stored.schema, RecordSchema):
            if absent is not None:
                raise ValueError("a part of a record cannot be absent; leave it out of the cue")
            return schema.to_cues(
                replace(typed_records(texts, schema.names), ids=as_ids(texts)), self.stored.vocabulary
            )
        if self.thermometer is not None:
            if absent is not None:
                raise ValueError("values cannot be absent; leave a missing one out of the cue")
            return _coded(typed_values(texts, self.thermometer.inputs), self.thermometer)
        cues = typed_cues(texts, absent, self._request)
        aligned = self._aligned(cues, origin)
        if self._names is self.stored.vocabulary:
            note_misfits(cues.vocabulary, self._names, origin)
        return aligned

    @cached_property
    def _names(self) -> Vocabulary:
        schema, vocabulary = self.stored.schema, self.stored.vocabulary
        return schema.cue_names(vocabulary) if isinstance(schema, Codec) else vocabulary

    @property
    def _request(self) -> Request:
        return Request(
            store=self._names,
            excused=self.excused,
            are_tests=isinstance(self.stored.schema, ProbabilityMatrix),
            has_phrases=self._names is not self.stored.vocabulary,
        )

    def _aligned(self, cues: Cues, origin: str) -> Cues:
        schema, vocabulary = self.stored.schema, self.stored.vocabulary
        if self._names is vocabulary:
            check_names(cues.vocabulary, vocabulary, origin)
        try:
            return align_cues(
                schema.to_cues(cues, vocabulary) if isinstance(schema, Codec) else cues, vocabulary
            )
        except ValueError as error:
            raise ValueError(f"{origin}: {error}") from None


def _coded(values: Values, thermometer: Thermometer) -> Cues:
    ids = range(len(values.numbers)) if values.ids is None else values.ids
    cues = cues_of(thermometer.transform(values.numbers, ids=ids, clip=False))
    cues.columns = values.kept
    return cues

"""The binary associative memory."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

from assocmem.core.names import Feature, Id, Vocabulary, as_ids
from assocmem.core.patterns import Patterns
from assocmem.inputs.codec import Codec
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.inputs.records import Records, RecordsLike
from assocmem.memory.backend import Backend
from assocmem.memory.cpu import CPU
from assocmem.memory.devices import backend_for
from assocmem.memory.hierarchy.codec import Hierarchy, HierarchyCodec, codec_of
from assocmem.memory.queries import Searchable
from assocmem.memory.records import holds_records
from assocmem.memory.records.adding import with_records
from assocmem.memory.records.answers import records_at
from assocmem.memory.stored.format import commit_contents
from assocmem.memory.stored.segments import Contents
from assocmem.storage.snapshot import StorePath
from assocmem.storage.transaction import share_origins, transaction


class Memory(Searchable):
    """Binary patterns, recalled exactly from incomplete or corrupted cues.

    It can be queried from several threads while another changes it, after a fork, and after pickling.

    Parameters
    ----------
    patterns : array of shape (n_patterns, n_features), frame, sets of feature names or Patterns, optional
        An array holds bools or 0/1, and may be SciPy sparse. Sets come in a list, or as `{id: names}`.
    ids : text or whole numbers, optional
        One for each pattern. The default is 0, 1, ...
    features : text or whole numbers, optional
        One name for each column.
    hierarchy : Hierarchy, optional
        The features are its terms, so that a cue's term also speaks for more general and more specific ones.

    Examples
    --------
    >>> memory = Memory({"flu": {"fever", "cough", "aches"}, "cold": {"sneezing"}, "measles": {"rash"}})
    >>> print(memory.recall([{"fever", "aches"}]).explain(0))
    cue 0: flu (weak)
      matched: aches, fever
      missing: cough
    """

    backend: Backend = CPU

    def __init__(
        self,
        patterns: PatternsLike | None = None,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
        hierarchy: Hierarchy | None = None,
    ) -> None:
        self._writing = threading.Lock()
        first = as_patterns(
            [] if patterns is None else patterns, ids=ids, features=features, joins=Vocabulary(())
        )
        codec = None if hierarchy is None else codec_of(hierarchy)
        if codec is not None:
            first = codec.to_patterns(first, None, None)
        self.contents = _indexed(Contents((), Vocabulary(()), schema=codec).with_added(first))

    @classmethod
    def from_records(cls, records: RecordsLike, *, ids: Iterable[Id] | None = None) -> Self:
        """Store ordinary records, to be recalled from any part of one, with typing errors or swapped columns.

        Its cues are frames or dicts with any of the same columns, or text. `add` takes more records.

        Parameters
        ----------
        records : frame, list of dicts, {id: dict}, {column: values} or Records
            Columns of text, categories and numbers. A blank is no evidence.
        ids : text or whole numbers, optional
            One for each record. The default is the column `id`, or else a pandas index, or else 0, 1, ...

        Returns
        -------
        Memory

        Examples
        --------
        >>> memory = Memory.from_records(am.read_records("examples/peaks.csv"))
        >>> best = memory.recall({"name": "Materhorn", "metres": 4480})
        >>> best.ids[0], best.status[0], best.records[0]["name"]
        ('P19', 'found', 'Matterhorn')
        """
        memory = cls()
        memory.contents = _indexed(with_records(Contents((), Vocabulary(())), records, ids))
        return memory

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {"contents": self.contents}

    @property
    def patterns(self) -> Patterns:
        """A copy of the stored patterns, in order of insertion."""
        return self.contents.to_patterns()

    @property
    def hierarchy(self) -> Hierarchy | None:
        """The hierarchy of the features, if the memory has one."""
        return codec.hierarchy if isinstance(codec := self.contents.schema, HierarchyCodec) else None

    @property
    def records(self) -> Records:
        """The stored records, in order of insertion, of a memory that `from_records` made."""
        contents = self.contents
        rows = contents.kept_rows()
        return replace(records_at(contents, rows), ids=contents.ids_at(rows))

    @property
    def device(self) -> str:
        """Where its queries run: "cpu", or a GPU such as "cuda:0"."""
        return self.backend.name

    def to(self, device: str) -> Memory:
        """Return this memory on another device, with the same queries and the same answers.

        The patterns are shared, not copied. A later change to either memory does not reach the other.

        Parameters
        ----------
        device : str
            "cuda" for an NVIDIA GPU, which needs the extra `gpu`; "cuda:1" for the second one; or "cpu".

        Returns
        -------
        Memory
            It is saved and pickled without its device.

        Raises
        ------
        DeviceError
            If there is no such GPU, if it is too old, or if it fails a check against the CPU.

        Examples
        --------
        >>> Memory({"flu": {"fever", "cough"}}).to("cpu").device
        'cpu'
        """
        moved = memory_of(self.contents)
        moved.backend = backend_for(device)
        moved.backend.prepare(moved.contents)
        share_origins(self, moved)
        return moved

    def add(
        self,
        patterns: PatternsLike,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> None:
        """Store more patterns, all or none. They may bring new features.

        Parameters
        ----------
        patterns, ids, features
            As for `Memory`. Default ids go on from the largest so far, and a stored id is refused.

        Examples
        --------
        >>> memory = Memory({"flu": {"fever", "cough"}})
        >>> memory.add({"measles": {"fever", "rash"}})
        >>> memory
        <Memory: 2 patterns of 3 features>
        """
        if holds_records(self.contents):
            with self._writing:
                self.contents = with_records(self.contents, patterns, ids, features)
            return
        if isinstance(schema := self.contents.schema, Codec):
            more = schema.to_patterns(patterns, ids, features)
        else:
            more = as_patterns(patterns, ids=ids, features=features, joins=self.contents.vocabulary)
        with self._writing:
            self.contents = self.contents.with_added(more)

    def remove(self, ids: Id | Iterable[Id]) -> None:
        """Forget patterns. The others keep their ids.

        Feature names that came with sets, and that no other pattern has, go too.

        Parameters
        ----------
        ids : one id, or several
            If one of them is not stored, nothing is removed.

        Examples
        --------
        >>> memory = Memory({"flu": {"fever", "cough"}, "measles": {"fever", "rash"}})
        >>> memory.remove("flu")
        >>> memory.ids.tolist()
        ['measles']
        """
        unwanted = as_ids(ids)
        with self._writing:
            self.contents = self.contents.with_removed(unwanted)

    def save(self, path: StorePath, *, overwrite: bool = False) -> None:
        """Write the memory to a folder in one atomic step, for `assocmem.load` and `assocmem.edit`.

        Parameters
        ----------
        path : str or Path
            A new or empty folder, or a saved memory to replace.
        overwrite : bool
            Replace it even if changes that were made to it would be lost, which is otherwise a
            `StaleMemoryError`.

        Examples
        --------
        >>> Memory({"flu": {"fever", "cough"}}).save("signs.amem")
        >>> am.load("signs.amem")
        <Memory: 1 pattern of 2 features>
        """
        with transaction(path, overwrite=overwrite) as writer:
            commit_contents(writer, self.contents, self)


def memory_of(contents: Contents) -> Memory:
    """Wrap segments that exist already, such as those of a saved memory."""
    memory = Memory()
    memory.contents = contents
    return memory


def _indexed(contents: Contents) -> Contents:
    """Build the indexes now, so that the first query is as quick as any. A small block may never need one."""
    for segment in contents.segments:
        if not segment.block.is_small:
            _ = segment.block.index
    return contents

"""`assocmem add`: put more patterns into a saved memory."""

from assocmem.cli.console import note
from assocmem.cli.keeping import PatternFiles, SavedMemory, add_files, describe
from assocmem.cli.options import FileFlags, with_option_groups
from assocmem.core.messages import counted, listed


@with_option_groups
def add(memory: SavedMemory, files: PatternFiles, *, reader: FileFlags) -> None:
    """Add patterns to a saved memory, all of them or none.

    They may bring new features. An id that is stored already is refused.
    """
    from assocmem.loading import editing
    from assocmem.memory.format import commit_contents, read_contents

    with editing(memory) as (writer, snapshot):
        before = read_contents(snapshot)
        after = add_files(writer, before, files, reader)
        commit_contents(writer, after)
    added = counted(after.n_patterns - before.n_patterns, "pattern")
    if after.vocabulary.is_named and (new_names := after.vocabulary.names[len(before.vocabulary) :]):
        added += f" and {counted(len(new_names), 'new feature')} ({listed(list(map(str, new_names)))})"
    note(f"{memory}: added {added}; it now holds {describe(after)}")

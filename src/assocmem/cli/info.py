"""`assocmem info`: check a saved memory, and say what it holds."""

from typing import TYPE_CHECKING

from assocmem.cli.keeping import SavedMemory
from assocmem.cli.options import Output
from assocmem.cli.output import open_report

if TYPE_CHECKING:
    from assocmem.memory.segments import Contents


def info(memory: SavedMemory, *, output: Output = None) -> None:
    """Check every byte of a saved memory, and say what it holds.

    Damage is an error that names the file.
    """
    from assocmem.loading import from_snapshot
    from assocmem.memory.format import KIND, read_checked_contents
    from assocmem.storage.snapshot import FORMAT_VERSION, open_snapshot

    with open_report(output, inputs=[memory]) as report:
        snapshot = open_snapshot(memory)
        manifest = snapshot.manifest
        facts: dict[str, object] = {"kind": manifest.kind}
        if manifest.kind == KIND:
            facts |= _facts_of(read_checked_contents(snapshot))
        else:
            facts["summary"] = repr(from_snapshot(snapshot)).strip("<>")
        facts |= {
            "bytes": len(manifest.data) + sum(part.size for part in manifest.parts.values()),
            "format version": FORMAT_VERSION,
            "check": f"ok: all {len(manifest.parts) + 1:,} files are intact",
        }
        report.write({"property": list(facts), "value": list(facts.values())})


def _facts_of(contents: "Contents") -> dict[str, object]:
    blocks = [segment.block for segment in contents.segments]
    return {
        "patterns": contents.n_patterns,
        "features": len(contents.vocabulary),
        "feature names": "yes" if contents.vocabulary.is_named else "no",
        "frequencies": "yes" if any(block.frequencies is not None for block in blocks) else "no",
        "segments": len(blocks),
        "removed rows still on disk": contents.first_rows[-1] - contents.n_patterns,
    }

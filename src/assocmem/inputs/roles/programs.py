"""Recognise, by their headers, the tables of programs that put descriptions beside the features."""

from assocmem.inputs.roles.columns import Columns

# Roary and Panaroo put these, or the first two, between each gene and its genomes.
_PANGENOME_NAMES = (
    *("non unique gene name", "annotation", "no. isolates", "no. sequences", "avg sequences per isolate"),
    *("genome fragment", "order within fragment", "accessory fragment", "accessory order with fragment"),
    *("qc", "min group size nuc", "max group size nuc", "avg group size nuc"),
)
# A .shared file of mothur begins so. The group is the sample.
_MOTHUR_HEADER = ["label", "group", "numotus"]


def find_descriptions(columns: Columns) -> list[int]:
    """Return the free columns that the program which wrote the table does not mean as features."""
    if columns.has(_PANGENOME_NAMES[:1]):
        return columns.usual(_PANGENOME_NAMES)
    return columns.usual(("numotus",)) if columns.names[:3] == _MOTHUR_HEADER else []

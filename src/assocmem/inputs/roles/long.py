"""Find the further columns of a long table: those that weigh a row, and those that deny it."""

from dataclasses import replace

from assocmem.core.messages import quoted
from assocmem.inputs.cells import SAMPLE_ROWS, CellTable, Kind
from assocmem.inputs.column_names import (
    ABSENCE_NAMES,
    FREQUENCY_NAMES,
    PRESENCE_NAMES,
    QUALIFIER_NAME,
    ROW_NAMES,
    SINGLE_FEATURE_NAMES,
)
from assocmem.inputs.items import MARKS
from assocmem.inputs.roles.columns import Columns, Roles
from assocmem.inputs.spelling import PRESENCE_WORDS, parse_flag

# In a long table, at least one row in this many repeats an id. Fewer repeats look like mistakes.
ROWS_A_REPEAT = 4
# The Human Phenotype Ontology's annotation file, in its present and its older spelling.
HPO_ID_NAMES, HPO_FEATURE_NAMES = ("database id", "databaseid"), ("hpo id",)
_HPO_NAME_NAMES = ("disease name", "diseasename")


def is_hpo_table(columns: Columns) -> bool:
    return all(map(columns.has, (HPO_ID_NAMES, HPO_FEATURE_NAMES, (QUALIFIER_NAME,))))


def is_hpo_gene_table(columns: Columns) -> bool:
    """Recognise the Human Phenotype Ontology's genes_to_phenotype.txt."""
    return columns.names[:3] == ["ncbi gene id", "gene symbol", "hpo id"]


def presence_question(table: CellTable, column: int) -> str:
    """Return the cause for refusing a column that may deny some rows, with the options that settle it."""
    spell = table.origin.options.spell
    return (
        f"does {quoted(table.columns[column])} say which features are present? Name it with "
        f"{spell('presence_column')} (and give {spell('filled_present')} for counts, or "
        f"{spell('present_as')} for a word) or with {spell('frequency_column')}, or leave it out with "
        f"{spell('ignore')}"
    )


def long_roles(columns: Columns, roles: Roles) -> Roles:
    """Add the roles that only a long table has."""
    id_column, [column] = roles.id, roles.features
    if id_column is None:
        raise columns.error(f"the long layout needs ids; name their column with {columns.spell('id_column')}")
    take, usual = columns.take_first, columns.usual
    qualifier = take(usual((QUALIFIER_NAME,)) or _find_denials(columns))
    roles = replace(
        roles,
        frequency=take(usual(FREQUENCY_NAMES)) if roles.frequency is None else roles.frequency,
        presence=take(find_presence(columns)) if roles.presence is None else roles.presence,
        absence=take(filter(columns.sample.may_be_flags, usual(ABSENCE_NAMES))),
        qualifier=qualifier,
        name=take(_find_names(columns, id_column)),
        splits=columns.options.item_separator is not None or _may_hide_lists(columns, id_column, column),
        fills_down=_are_ids_written_once(columns.sample.cells(id_column)),
    )
    if is_hpo_table(columns):
        ignored = (
            at for at, name in enumerate(columns.names) if name in FREQUENCY_NAMES and at != roles.frequency
        )
        return replace(roles, aspect=take(usual(("aspect",))), zero_denies=next(ignored, None))
    if roles.frequency is None and roles.presence is None and roles.absence is None:
        _check_no_presence(columns, id_column)
        if not roles.splits and not columns.options.layout:
            _check_no_lists(columns, column)
        _check_not_every_pair(columns, id_column, column)
        return replace(roles, watched=_find_watched(columns, id_column))
    return roles


def find_presence(columns: Columns) -> list[int]:
    """Return the free columns that say which rows are present, by their name or else by their words."""
    return columns.usual(PRESENCE_NAMES) or [
        column
        for column in columns.free
        if columns.sample.is_flags(column)
        and columns.names[column] not in (QUALIFIER_NAME, *ABSENCE_NAMES)
        and any(cell.lower() in PRESENCE_WORDS for cell in columns.sample.cells(column))
    ]


def _find_denials(columns: Columns) -> list[int]:
    """Return the columns that are blank but for words such as NOT. A blank there is no missing value."""
    spellings = {column: set(columns.sample.cells(column)) for column in find_presence(columns)}
    return [
        column
        for column, cells in spellings.items()
        if columns.names[column] not in PRESENCE_NAMES
        and "" in cells
        and all(PRESENCE_WORDS.get(cell.lower()) is False for cell in cells - {""})
    ]


def _find_names(columns: Columns, id_column: int) -> list[int]:
    """Return the columns such as disease_name, which speak of the pattern and not of the feature."""
    if columns.request.store is not None:
        return []
    if is_hpo_table(columns):
        return columns.usual(_HPO_NAME_NAMES)
    stem = columns.names[id_column].removesuffix("id").strip().removeprefix("ncbi ")
    found = columns.usual(("name", f"{stem} name", f"{stem} symbol"))
    return [column for column in found if not columns.sample.varies_within(column, id_column)]


def _may_hide_lists(columns: Columns, id_column: int, column: int) -> bool:
    """Say whether cues were taken as long only because their first rows have one name each."""
    is_guess = not columns.options.layout and columns.names[column] not in SINGLE_FEATURE_NAMES
    return is_guess and columns.request.store is not None and not columns.sample.n_repeats(id_column)


def _are_ids_written_once(cells: list[str]) -> bool:
    """Say whether each id stands on the first of its rows alone, as in merged cells."""
    filled = [cell for cell in cells if cell]
    n_blanks = len(cells) - len(filled)
    return n_blanks > 1 and ROWS_A_REPEAT * n_blanks >= len(cells) and len(set(filled)) == len(filled)


def _check_no_presence(columns: Columns, id_column: int) -> None:
    """Refuse a melted table under other names: every pattern would get every feature."""
    sample = columns.sample
    for column in columns.free:
        kind = sample.kind(column)
        if columns.names[column] in ROW_NAMES:
            continue
        cells = set(sample.cells(column))
        if kind in (Kind.FLAGS, Kind.NUMBERS):
            has_zeros = any(parse_flag(cell) is False or cell in ("-", "-1") for cell in cells)
        else:  # among other words, only a whole one such as "negative" counts
            has_zeros = any(parse_flag(cell) is False for cell in cells if cell.isalpha() and len(cell) > 1)
        is_alone = kind is Kind.FLAGS and len(columns.free) == 1
        if has_zeros and (is_alone or sample.varies_within(column, id_column)):
            raise columns.error(presence_question(columns.table, column))


def _check_not_every_pair(columns: Columns, id_column: int, column: int) -> None:
    """Refuse a melted table in words that we do not know, by its having a row for every id and feature."""
    sample = columns.sample
    pairs = set(zip(sample.cells(id_column), sample.cells(column), strict=True))
    n_ids, n_features = len(set(sample.cells(id_column))), len(set(sample.cells(column)))
    # The sample may end amid the rows of an id, or amid those of a feature.
    n_cut = max(n_ids, n_features) - 1 if len(sample) == SAMPLE_ROWS else 0
    if min(n_ids, n_features) < 2 or len(pairs) < n_ids * n_features - n_cut:
        return
    for other in columns.free:
        is_of_pairs = sample.varies_within(other, id_column) and sample.varies_within(other, column)
        if is_of_pairs and columns.names[other] not in ROW_NAMES:
            raise columns.error(presence_question(columns.table, other))


def _find_watched(columns: Columns, id_column: int) -> int | None:
    """Return a lone further column of flags or counts. In a sorted table its zeros all come last."""
    others = [column for column in columns.free if columns.names[column] not in ROW_NAMES]
    if len(others) != 1:
        return None
    sample, [column] = columns.sample, others
    cells = sample.cells(column)
    are_counts = all(map(str.isdecimal, cells)) and sample.varies_within(column, id_column)
    is_like_presence = sample.is_flags(column) or are_counts
    return column if is_like_presence and False not in map(parse_flag, set(cells)) else None


def _check_no_lists(columns: Columns, column: int) -> None:
    # Commas are left out, as single names often have them.
    marks = set(MARKS) - {","}
    cells = columns.sample.filled_cells(column)
    marked = [cell for cell in cells if not marks.isdisjoint(cell) and not columns.request.knows(cell)]
    if 2 * len(marked) > len(columns.sample):
        raise columns.error(
            f"is {quoted(marked[0])} one feature or several? Choose long with {columns.spell('layout')} "
            f"for one, or split it with {columns.spell('item_separator')}"
        )

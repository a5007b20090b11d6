"""Give each column its role: first those that are left out or kept, then the ids, then the features."""

from dataclasses import replace

from assocmem.inputs.cells import CellTable
from assocmem.inputs.column_names import FEATURE_NAMES, ID_NAMES, LABEL_NAME, ROW_NAMES
from assocmem.inputs.content import Request
from assocmem.inputs.options import Setting
from assocmem.inputs.roles import features, header, ids, long, programs
from assocmem.inputs.roles.columns import Columns, Roles
from assocmem.inputs.roles.layout import find_layout
from assocmem.inputs.spelling import parse_probability


def find_roles(table: CellTable, request: Request) -> Roles:
    """Give each column of a table of patterns its role, or name the option that would in an error."""
    layout = table.origin.options.layout
    if layout == "records":
        raise table.origin.error(
            "records are not patterns: use Memory.from_records(assocmem.read_records(path))"
        )
    if layout == "probabilities":
        return find_value_roles(table, request)
    columns = Columns(table, request)
    kept = _take_kept(columns)
    return _finished(columns, _pattern_roles(columns, kept.get(LABEL_NAME)), kept)


def find_value_roles(table: CellTable, request: Request) -> Roles:
    """Do as `find_roles` for a table that has a column of values for each feature."""
    columns = Columns(table, request)
    kept = _take_kept(columns)
    header.check_value_header(columns)
    id_column = ids.take_value_ids(columns)
    are_probabilities = columns.options.layout == "probabilities"
    remarks = {column for column in columns.free if are_probabilities and _is_a_remark(columns, column)}
    if not remarks.isdisjoint(columns.usual(FEATURE_NAMES)):
        raise columns.error(
            "probabilities need a column for each feature; a long table gives frequencies as it is"
        )
    if not (values := sorted(columns.free.keys() - remarks)):
        raise columns.error("no column holds values")
    roles = _finished(columns, Roles(layout="probabilities", id=id_column, features=values), kept)
    if are_probabilities:
        return roles
    return replace(roles, used=roles.used - {Setting("layout"), Setting("blanks_absent"), Setting("repeats")})


def _is_a_remark(columns: Columns, column: int) -> bool:
    sample = columns.sample
    return sample.is_words(column) and all(
        parse_probability(cell) is None for cell in sample.filled_cells(column)
    )


def _pattern_roles(columns: Columns, label: int | None) -> Roles:
    column, id_column = columns.take_given("features_column"), columns.take_given("id_column")
    frequency, presence = columns.take_given("frequency_column"), columns.take_given("presence_column")
    layout = columns.options.layout
    if long.is_hpo_table(columns):
        id_column = columns.take_first(columns.usual(long.HPO_ID_NAMES)) if id_column is None else id_column
        column = columns.take_first(columns.usual(long.HPO_FEATURE_NAMES)) if column is None else column
    if long.is_hpo_table(columns) or frequency is not None or presence is not None:
        layout = layout or "long"
    if column is None and long.is_hpo_gene_table(columns):
        column = columns.take_first(columns.usual(long.HPO_FEATURE_NAMES))
    if column is None and (descriptions := programs.find_descriptions(columns)):
        return _described_roles(columns, id_column, label, descriptions)
    if id_column is None:
        header.check_not_baskets(columns)
    if column is None and id_column is None and (baskets := features.find_basket_columns(columns, layout)):
        return Roles(layout="list", id=None, features=baskets)
    id_column = ids.take_ids(columns, id_column, label, has_features=column is not None)

    if column is None and (spread := features.find_spread_lists(columns, layout)):
        return Roles(layout="list", id=id_column, features=spread)
    if column is None and layout != "wide":
        column = columns.take(features.find_feature_column(columns, id_column, layout))
    if column is None or layout == "wide":
        return Roles(layout="wide", id=id_column, features=features.find_flag_columns(columns))

    if id_column is not None:
        ids.check_not_swapped(columns, id_column, column)
    roles = Roles(layout=layout or find_layout(columns, id_column, column), id=id_column, features=[column])
    if roles.layout == "long":
        roles = long.long_roles(columns, replace(roles, frequency=frequency, presence=presence))
    # A user who names a column has seen the header.
    if roles.layout in ("long", "list") and id_column is not None and not columns.named:
        header.check_header(columns, id_column, column)
    if roles.layout == "long" and id_column is not None:
        ids.check_no_rival(columns, id_column, column)
    if roles.layout in ("long", "list") and roles.presence is None and roles.frequency is None:
        return replace(roles, missing=features.find_missing_marks(columns, id_column, column))
    return roles


def _described_roles(
    columns: Columns, given: int | None, label: int | None, descriptions: list[int]
) -> Roles:
    """Return the roles of a wide table, whose descriptions stay without one."""
    for column in descriptions:
        columns.take(column)
    id_column = ids.take_ids(columns, given, label, has_features=False)
    if not columns.options.defines_presence and not all(map(columns.sample.may_be_flags, columns.free)):
        raise columns.error(
            f"the cells are tags or counts; {columns.spell('filled_present')} takes any text, and any number "
            f"above 0, as 1; with {columns.spell('transpose')} too, the columns are the patterns"
        )
    roles = Roles(layout="wide", id=id_column, features=features.find_flag_columns(columns))
    columns.free |= dict.fromkeys(descriptions)
    return roles


def _take_kept(columns: Columns) -> dict[str, int]:
    """Take the columns that are left out, and return those whose text is handed back."""
    for name in columns.options.ignore:
        for column in columns.find(name, "ignore"):
            columns.take(column)
    kept = {name: columns.find(name)[0] for name in columns.request.keep}
    if columns.options.label_column == "":
        label = None
    elif (label := columns.take_given("label_column")) is None:
        label = next((at for at in columns.usual((LABEL_NAME,)) if not _is_a_feature(columns, at)), None)
    if label is not None:
        kept[LABEL_NAME] = label
    for column in kept.values():
        columns.take(column)
    return kept


def _is_a_feature(columns: Columns, label: int) -> bool:
    """Say whether a column named "label" is a feature: the memory has it, or it stands amid flags."""
    if not columns.sample.may_be_flags(label):
        return False
    if columns.request.store is not None or label in columns.stored:
        return label in columns.stored
    return all(
        side in columns.free
        and columns.sample.is_flags(side)
        and columns.names[side] not in ID_NAMES + ROW_NAMES
        for side in (label - 1, label + 1)
    )


def _finished(columns: Columns, roles: Roles, kept: dict[str, int]) -> Roles:
    """Add what is kept, what is left over, and the options that this layout has a use for."""
    has_flags = roles.layout == "wide" or roles.presence is not None
    has_use = {
        "features_column": roles.layout not in ("wide", "probabilities"),
        "frequency_column": roles.layout == "long",
        "presence_column": roles.layout == "long",
        "blanks_absent": has_flags or roles.layout == "probabilities",
        "filled_present": has_flags
        or (roles.layout == "list" and columns.sample.holds_counts(roles.features[0])),
        "present_as": has_flags,
        "item_separator": roles.splits or (roles.layout == "list" and len(roles.features) == 1),
        "fill_down": roles.id is not None,
        "repeats": roles.layout != "long",
    }
    possible = {*columns.named, *map(Setting, has_use), Setting("layout"), Setting("label_column", "")}
    return replace(
        roles,
        fills_down=roles.fills_down or columns.options.fill_down,
        kept=kept,
        unused=sorted(columns.free.keys() - set(roles.features)),
        used={setting for setting in possible if has_use.get(setting.option, True)},
    )

"""The cells of one sheet of a workbook."""

import io
import logging
import re
import zipfile
from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree.ElementTree import fromstring

from assocmem.core.messages import listed, quoted
from assocmem.files.source import Source

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

logger = logging.getLogger("assocmem.files")

# Empty cells take no space in a workbook, so a tiny one could stand for gigabytes.
_SPARE_CELLS = 2_000_000
_CELLS_PER_BYTE = 200


# A formula whose value is missing or empty. Only a text result may be empty.
_UNCALCULATED = re.compile(
    rb"""<(?:\w+:)?c (?![^>]*t=["']str)[^>]*?\br=["']([A-Z]+[0-9]+)[^>]*>\s*"""
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v\s*/>|<(?:\w+:)?v></|</(?:\w+:)?c>)"
)


def sheet_rows(source: Source, *, needs_values: bool) -> tuple[str, Sequence[Sequence[object]]]:
    """Return the name and the rows of the sheet that the options name, or of the only one with a table.

    With `needs_values`, a formula that was never calculated is refused, as it would pass for a blank.
    """
    from python_calamine import CalamineWorkbook

    stream = source.seekable()
    most_cells = _SPARE_CELLS + _CELLS_PER_BYTE * stream.seek(0, io.SEEK_END)
    stream.seek(0)
    with source.parsing("a workbook"), CalamineWorkbook.from_filelike(stream) as workbook:
        sheet = _choose_sheet(source, workbook)
        n_rows, n_columns = (last + 1 for last in sheet.end or (0, 0))
        if n_rows * n_columns > most_cells:
            size = f"{n_rows:,} rows and {n_columns:,} columns"
            raise source.error(f"the sheet spans {size}, nearly all empty; delete the cell at its far end")
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        if needs_values and (cell := _uncalculated_cell(stream, sheet.name)):
            raise source.error(
                f"the formula in cell {cell} was never calculated; save the workbook from a spreadsheet"
            )
    return sheet.name, rows


def _uncalculated_cell(stream: io.BufferedIOBase, sheet: str) -> str | None:
    if not zipfile.is_zipfile(stream):
        return None
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():  # .ods or .xlsb, which only spreadsheets write
            return None
        entries = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in entries if entry.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    found = _UNCALCULATED.search(xml) if re.search(rb"[<:]f[ >]", xml) else None
    return found[1].decode() if found else None


def _choose_sheet(source: Source, workbook: "CalamineWorkbook") -> "CalamineSheet":
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names, wanted = workbook.sheet_names, source.options.sheet
    grids = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        chosen = [sheet for sheet in grids if sheet.visible == SheetVisibleEnum.Visible] or grids
    else:
        chosen = [sheet for sheet in grids if sheet.name.casefold() == wanted.casefold()]
    sheets = [workbook.get_sheet_by_name(sheet.name, load_merged_cells=False) for sheet in chosen]
    if not sheets:
        raise source.error(f"there is no sheet {quoted(wanted or '')}, only {listed(names)}")
    # Notes and cover pages fill one column or one row.
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
    tables = tables or [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(tables) > 1:
        option = source.options.spell("sheet")
        raise source.error(
            f"choose among the sheets {listed([sheet.name for sheet in tables])} with {option}"
        )
    if len(sheets) > 1:
        logger.info("%s: reading sheet %s", source.name, quoted(tables[0].name))
    return tables[0]

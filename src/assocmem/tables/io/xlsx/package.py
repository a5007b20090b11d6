"""The parts of an xlsx archive: which cells must not be written, and a copy with new values in others."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from copy import copy as copied
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from xml.parsers.expat import ParserCreate
from zipfile import ZipFile

from assocmem.tables.io.xlsx.formulas import SheetFormula, find_formulas, reads_own_column, stale_formulas
from assocmem.tables.io.xlsx.sheet import Area, Cell, NewValue, attributes, edited, element_pattern, elements

_MERGED, _CALCULATION = element_pattern(b"mergeCell"), element_pattern(b"calcPr")
# The schema fixes the order of a workbook's elements. These are the last that may precede calcPr.
_BEFORE_CALCULATION = [
    element_pattern(name) for name in (b"sheets", b"functionGroups", b"externalReferences", b"definedNames")
]
_FULL_CALCULATION = re.compile(rb"""\s+fullCalcOnLoad\s*=\s*["']\w*["']""")


class SpecialCells(NamedTuple):
    """`locked` cells are computed, or hidden in a merged cell. `column_totals` are formulas among them."""

    locked: set[Cell]
    column_totals: set[Cell]


class Package:
    """An open workbook."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._book = next(part for link, part in self._links("") if link["Type"].endswith("/officeDocument"))

    @property
    def is_xml(self) -> bool:
        """Whether the parts can be edited here. Those of an xlsb workbook are binary."""
        return not self._book.endswith(".bin")

    def special_cells(self, sheet: str, last: Cell) -> SpecialCells:
        """Return the cells of a sheet, up to `last`, that are no plain values."""
        xml, special = self._archive.read(self._sheets[sheet]), SpecialCells(set(), set())
        for formula in find_formulas(xml):
            special.locked.update(formula.area.cells(last))
            if reads_own_column(formula, sheet):
                special.column_totals.add((formula.area.top, formula.area.left))
        for merged in elements(_MERGED, xml) if b"mergeCell" in xml else ():
            area = Area.parse(attributes(merged)["ref"])
            special.locked.update(cell for cell in area.cells(last) if cell != (area.top, area.left))
        return special

    def stale_areas(self, sheet: str, changed: Collection[Cell]) -> dict[str, list[Area]]:
        """Return by sheet the computed areas that may depend on some cells of one sheet."""
        stale = stale_formulas(self._formulas(), sheet, changed) if changed else {}
        return {name: [formula.area for formula in formulas] for name, formulas in stale.items() if formulas}

    def copy(self, sheet: str, values: Mapping[Cell, NewValue], path: Path) -> dict[str, list[Area]]:
        """Write the workbook with new values on a sheet. Return by sheet the areas whose results went."""
        areas = self.stale_areas(sheet, values)
        names = {part: name for name, part in self._sheets.items()}
        with ZipFile(path, "w") as copy:
            copy.comment = self._archive.comment
            for part in self._archive.infolist():
                content = original = self._archive.read(part)
                name = names.get(part.filename, "")
                if name in areas or (values and name == sheet):
                    content = edited(content, values if name == sheet else {}, areas.get(name, []))
                elif values and part.filename == self._book:
                    content = _asking_for_recalculation(content)
                if content is not original:
                    ParserCreate().Parse(content, True)
                # Writing records the part's place and size in its entry, which the archive still needs.
                copy.writestr(copied(part), content)
        return areas

    @cached_property
    def _sheets(self) -> dict[str, str]:
        """The name within the archive of each sheet's part."""
        parts = {link["Id"]: part for link, part in self._links(self._book)}
        entries = fromstring(self._archive.read(self._book)).iterfind("{*}sheets/{*}sheet")
        return {
            entry.attrib["name"]: parts[link]
            for entry in entries
            for key, link in entry.items()
            if key.endswith("}id") and link in parts
        }

    def _formulas(self) -> dict[str, list[SheetFormula]]:
        return {name: find_formulas(self._archive.read(part)) for name, part in self._sheets.items()}

    def _links(self, part: str) -> Iterator[tuple[dict[str, str], str]]:
        folder, name = posixpath.split(part)
        for link in fromstring(self._archive.read(posixpath.join(folder, "_rels", f"{name}.rels"))):
            yield link.attrib, posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")


def _asking_for_recalculation(xml: bytes) -> bytes:
    """Have Excel compute every formula when it opens the workbook."""
    if found := next(elements(_CALCULATION, xml), None):
        start, end = found.span("attributes")
        kept = _FULL_CALCULATION.sub(b"", found["attributes"])
        return b'%s fullCalcOnLoad="1"%s%s' % (xml[:start], kept, xml[end:])
    earlier = (found for pattern in _BEFORE_CALCULATION for found in elements(pattern, xml))
    last = max(earlier, key=lambda found: found.end())
    return b'%s<%scalcPr fullCalcOnLoad="1"/>%s' % (xml[: last.end()], last["prefix"], xml[last.end() :])

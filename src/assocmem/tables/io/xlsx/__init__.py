"""Change cells of an xlsx workbook by editing its XML in place.

Loading and saving with a spreadsheet library would lose the stored results of formulas, and whatever
else the library does not model, such as charts and slicers. Here every other byte of every part survives.
"""

"""The kinds of rule that a table can keep, and how they are written."""

"""Find the cells that break a table's rules."""

"""Table repair: learn the sums among a table's columns, and mend the cells that break them."""

"""Learn a table's rules from the table itself."""

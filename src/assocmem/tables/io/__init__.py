"""Tables as frames and files, read and written back with only the repaired cells changed."""

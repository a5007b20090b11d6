"""What users hold in Python, turned into `Patterns`: arrays, sets, frames and analog values."""

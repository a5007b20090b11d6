"""Tables, frames and Python values as patterns, cues and records."""

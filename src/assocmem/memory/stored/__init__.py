"""What a memory holds: immutable segments, their indexes, and their form on disk."""

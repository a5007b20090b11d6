"""The binary memory: immutable segments, their index, and the queries that scan them."""

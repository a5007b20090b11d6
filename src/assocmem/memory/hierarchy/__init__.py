"""Memories whose features are the terms of a hierarchy."""

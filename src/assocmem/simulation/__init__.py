"""Measure error rates by seeded trials."""

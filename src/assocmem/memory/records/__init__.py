"""Ordinary records as patterns: their encoding, their evidence and their explanations."""

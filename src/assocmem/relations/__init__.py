"""Exact linear relations among the columns of integer data, which both repair and learning need."""

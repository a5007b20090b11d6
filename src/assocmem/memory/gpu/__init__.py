"""Exact scans on an NVIDIA GPU. Only `Memory.to` imports these modules."""

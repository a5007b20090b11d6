"""Folders of arrays on disk, changed in atomic steps. Nothing here knows a class of memory."""

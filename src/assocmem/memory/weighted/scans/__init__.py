"""The drivers of the weighted kernels. `common.py` says which serves what."""

"""The errors that a caller may want to tell apart. Other bad input raises ValueError or TypeError."""


class FileFormatError(ValueError):
    """A file cannot be read. The message names the file, the line and the cause."""


class DamagedStoreError(ValueError):
    """A saved memory fails its checks, so it gives no answers."""


class StaleMemoryError(ValueError):
    """Saving a memory would undo changes to the saved one that it does not know of."""


class DeviceError(RuntimeError):
    """There is no GPU that can be used, or it fails its check against the CPU."""


def missing_extra(extra: str, purpose: str) -> ImportError:
    """Return the error for an optional dependency that is not installed."""
    return ImportError(f'{purpose} needs the "{extra}" extra: in the checkout, run pip install ".[{extra}]"')

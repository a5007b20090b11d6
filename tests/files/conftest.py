import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a scratch file, and return its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """Make even a tiny file span many blocks."""
    monkeypatch.setattr("assocmem.files.source.CHUNK_LENGTH", 7)

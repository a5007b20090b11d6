"""Real processes for the storage tests. A fork of the warm test process starts in milliseconds."""

import multiprocessing
import os

import pytest

needs_fork = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning"),
]


def start(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(120)
    return process.exitcode

"""Run every benchmark, or those named, and print each as a Markdown table."""

import argparse
import os
import platform
import re
import subprocess
import sys
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run(" in path.read_text())
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}
# Numba goes on emitting AVX-512 for an older processor's name unless the features are emptied too.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "FAISS_SIMD_LEVEL": "AVX2"}


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    name = model[1] if model else platform.processor()
    return f"{name}, {vectors}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_table(topic: str) -> None:
    print(f"\n## {topic}\n\n| Work | assocmem | Peer | Ratio | Answers |\n|---|---|---|---|---|", flush=True)
    for row in import_module(f"benchmarks.{topic}").run():
        print("|", " | ".join(astuple(row)), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no benchmark is named {unknown.pop()}; choose from {', '.join(TOPICS)}")
    print(describe_machine() + ", held to AVX2" * arguments.avx2, flush=True)
    # A process for each topic keeps one's memory and threads out of the next one's figures.
    environment = os.environ | ONE_THREAD | (AVX2 if arguments.avx2 else {})
    command = [sys.executable, "-c", "import sys, benchmarks.__main__ as b; b.print_table(sys.argv[1])"]
    return max(subprocess.call([*command, topic], env=environment) for topic in arguments.topics or TOPICS)


if __name__ == "__main__":
    sys.exit(main())

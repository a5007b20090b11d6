"""Thresholds, all pairs and clusters on the ZINC molecules, against FPSim2 and RDKit."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
from FPSim2 import FPSim2Engine
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from rdkit.ML.Cluster import Butina

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.molecules import HELD_OUT, STORED, as_patterns, open_engine, prepare

MORGAN = {"kind": "Morgan", "radius": 2, "fpSize": 2048}
# FPSim2 scores in float32, so a pair exactly on a bound may fall on either side there. None lies this close.
JUST_BELOW = 1e-6


def threshold_row(engine, memory, cues, queries, rule: am.Rule, min_score: float) -> Row:
    def ours():
        hits = memory.search(cues, None, rule=rule, min_score=min_score, n_threads=1)
        return np.split(hits.ids, hits.starts[1:-1]), hits.score

    def theirs():
        if rule == am.Jaccard():
            return [engine.similarity(query, min_score - JUST_BELOW) for query in queries]
        return [engine.tversky(query, min_score - JUST_BELOW, rule.alpha, rule.beta) for query in queries]

    seconds, (ids, scores) = best_time(ours)
    peer_seconds, hits = best_time(theirs, repeats=1)
    are_equal = all(set(a) == set(b["mol_id"]) for a, b in zip(ids, hits, strict=True))
    check = agreement(
        are_equal and np.allclose(scores, np.concatenate(hits)["coeff"]), f"{len(scores):,} hits"
    )
    return versus(f"{rule!r}, score {min_score} or more", seconds, "FPSim2", peer_seconds, check)


def all_pairs_row(engine: FPSim2Engine, n_molecules: int) -> Row:
    engine.storage.fps = np.ascontiguousarray(engine.fps[engine.fps[:, 0] < n_molecules])
    engine.storage.popcnt_bins = engine.storage.calc_popcnt_bins(engine.fps)
    patterns = as_patterns(engine.fps)
    seconds, graph = best_time(
        lambda: am.Memory(patterns).neighbors(None, min_score=0.7, n_threads=1).to_sparse()
    )
    began = time.perf_counter()
    theirs = engine.symmetric_distance_matrix(0.7 - JUST_BELOW)
    peer_seconds = time.perf_counter() - began
    pairs = (
        set(zip(*(ends.tolist() for ends in each.tocoo().coords), strict=True)) for each in (graph, theirs)
    )
    check = agreement(next(pairs) == next(pairs), f"{graph.nnz // 2:,} pairs")
    return versus(
        f"All pairs at 0.7 or more, {n_molecules:,} molecules", seconds, "FPSim2", peer_seconds, check
    )


def rdkit_rows(n_molecules: int) -> Iterator[Row]:
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    vectors = [generator.GetFingerprint(Chem.MolFromSmiles(smiles)) for smiles in STORED[:n_molecules]]

    seconds, memory = best_time(lambda: am.Memory(vectors))
    peer_seconds, ones = best_time(lambda: am.Memory(np.array(vectors, bool)), repeats=1)
    check = agreement(np.array_equal(memory.patterns, ones.patterns), "bits")
    yield versus(
        f"{n_molecules:,} RDKit bit vectors to a memory", seconds, "through an array", peer_seconds, check
    )

    seconds, clusters = best_time(lambda: am.Memory(vectors).clusters(0.6, n_threads=1))
    began = time.perf_counter()
    distances = []
    for number in range(1, n_molecules):
        distances += DataStructs.BulkTanimotoSimilarity(
            vectors[number], vectors[:number], returnDistance=True
        )
    theirs = Butina.ClusterData(distances, n_molecules, 0.4 + JUST_BELOW, isDistData=True)
    peer_seconds = time.perf_counter() - began
    are_equal = all(set(clusters.labels[list(members)]) == {n} for n, members in enumerate(theirs))
    check = agreement(are_equal, f"{len(theirs):,} clusters")
    yield versus(f"Butina at 0.6, {n_molecules:,} molecules", seconds, "RDKit", peer_seconds, check)


def whole_library_row(memory: am.Memory) -> Row:
    memory.save("build/zinc.amem", overwrite=True)
    command = ["-m", "assocmem", "clusters", "build/zinc.amem", "--threads", "1", "-o", "build/clusters.csv"]
    began = time.perf_counter()
    summary = subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True).stderr
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Row(
        "`assocmem clusters`, all molecules",
        f"{duration(seconds)}, {peak / 1024:.0f} MB",
        check=summary.strip(),
    )


def run() -> Iterator[Row]:
    engine = open_engine(**MORGAN)
    memory, cues, queries = prepare(engine, HELD_OUT)
    yield whole_library_row(memory)
    for rule, min_score in (am.Jaccard(), 0.7), (am.Jaccard(), 0.4), (am.Tversky(0.7, 0.3), 0.7):
        yield threshold_row(engine, memory, cues, queries, rule, min_score)
    yield all_pairs_row(engine, 50_000)
    yield from rdkit_rows(10_000)

"""A cluster answers as one process does. Each cluster here is our own, on the loopback interface."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from stores import flip_bit, random_bits

import assocmem as am
from assocmem.dask import split_segments
from assocmem.memory.stored import segments

distributed = pytest.importorskip("distributed")

NAMES = [f"f{n}" for n in range(70)]
# Each row is there twice, and most pairs are in different segments, so ties must merge too.
BITS = np.tile(random_bits(1500, 70, density=0.3), (2, 1))
CUES = BITS[::37] & random_bits(82, 70, seed=1, density=0.7) | random_bits(82, 70, seed=2, density=0.01)
CUES[0] = False
RATES = np.linspace(0.1, 0.5, 70)
RULES = [
    am.Adaptive(),
    am.Matcher(),
    am.Matcher(2, rank="missing"),
    am.Hamming(),
    am.Jaccard(),
    am.Likelihood(0.3, 0.01),
    am.Likelihood(RATES, 0.01),
    am.Likelihood(0.3, 0.01, prior=np.arange(2997) % 7),
    am.Likelihood(0.3, 0.01, use_frequencies=True),
]


def local_cluster(**options):
    return distributed.LocalCluster(
        host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0", threads_per_worker=1, **options
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(n_workers=3, processes=False) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MAX_MERGED_ROWS", 600)
    memory = am.Memory()
    for first in range(0, 3000, 600):
        memory.add(BITS[first : first + 600], ids=[f"p{first + n}" for n in range(600)], features=NAMES)
    memory.remove(["p37", "p1574", "p2999"])
    memory.save(tmp_path / "m.amem")
    return tmp_path / "m.amem"


def assert_same(ours, theirs):
    assert len(ours) == len(theirs)
    np.testing.assert_equal(ours.to_columns(), theirs.to_columns())


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_every_rule_gives_the_local_answers(client, path, rule):
    local = am.load(path)
    assert split_segments(local.contents, 3) == [[1, 4], [3], [0, 2]]
    assert_same(am.dask.recall(client, path, CUES, rule=rule), local.recall(CUES, rule=rule))
    assert_same(am.dask.search(client, path, CUES, 7, rule=rule), local.search(CUES, 7, rule=rule))


def test_confidence_is_the_local_one(client, path):
    local, remote = am.load(path), am.dask.ClusterMemory(client, path)
    fitted = am.fit(local, CUES[3:], [f"p{37 * n}" for n in range(3, 82)])
    for rule in am.Adaptive(), fitted:
        assert_same(*(memory.search(CUES, 3, rule=rule, min_confidence=0.4) for memory in (remote, local)))


@pytest.mark.parametrize("cues", [CUES, [{"f1", "f2", "f9", "unheard of"}, {"f3"}], CUES[:0]], ids=len)
def test_screens_and_odd_cues_give_the_local_answers(client, path, cues, monkeypatch):
    monkeypatch.setattr(am.dask, "_MOST_CUES", 30)
    local, remote = am.load(path), am.dask.ClusterMemory(client, path)
    for method, *arguments in ["supersets"], ["subsets"], ["within", 14], ["recall"], ["search", 5000]:
        assert_same(*(getattr(memory, method)(cues, *arguments) for memory in (remote, local)))


@pytest.mark.parametrize("n_patterns", [0, 900])
def test_a_memory_of_one_segment_or_none_is_shared_by_its_cues(client, tmp_path, n_patterns):
    local = am.Memory(BITS[:n_patterns])
    local.save(tmp_path)
    remote = am.dask.ClusterMemory(client, tmp_path)
    assert_same(remote.recall(CUES), local.recall(CUES))
    assert_same(remote.within(CUES, 9), local.within(CUES, 9))


@pytest.mark.parametrize("has_answered", [True, False])
def test_a_store_that_is_replaced_meanwhile_answers_as_it_was_opened(client, path, has_answered, caplog):
    local, remote = am.load(path), am.dask.ClusterMemory(client, path)
    if has_answered:
        remote.recall(CUES)
    am.Memory().save(path)
    assert_same(remote.search(CUES), local.search(CUES))
    assert_same(remote.subsets(CUES), local.subsets(CUES))
    assert has_answered or caplog.text.count("has changed since it was opened") == 1


def test_a_damaged_share_gives_no_answer(client, path):
    for file in [*path.glob("patterns-*"), *path.glob("ids-*")][::3]:
        flip_bit(file, 300)
        with pytest.raises(am.DamagedStoreError, match=file.name):
            am.dask.recall(client, path, CUES)
        flip_bit(file, 300)


def test_a_folder_that_the_workers_cannot_see_is_named(client, path):
    remote = am.dask.ClusterMemory(client, path)
    shutil.rmtree(path)
    with pytest.raises(FileNotFoundError, match=r"m\.amem: a worker cannot see this folder"):
        remote.recall(CUES)


def test_a_sweep_gives_the_local_counts(client):
    sweep = am.Sweep([am.Matcher(), am.Hamming()], am.noise.Omit(24), n_features=64, n_patterns=100)
    assert am.dask.simulate(client, sweep, 300, rng=5) == am.simulate(sweep, 300, rng=5)


def test_the_commands_take_a_scheduler(client, path, cli):
    np.save(cues := path.with_name("cues.npy"), CUES)
    for command in [
        ["recall", path, cues, "--top", "2", "--explain"],
        ["screen", path, cues, "--radius", "9"],
        ["simulate", "matcher", "--features", "64", "--patterns", "99", "--omit", "24", "--trials", "200"],
    ]:
        with distributed.get_task_stream(client) as stream:
            remote = cli(*command, "--scheduler", client.scheduler.address)
        assert (remote.status, remote.out) == (0, cli(*command).out)
        assert stream.data
    refused = cli("recall", cues, cues, "--scheduler", client.scheduler.address)
    assert refused.status == 2
    assert "assocmem build" in refused.err
    for address in "bad://127.0.0.1:1", "127.0.0.1:port":
        assert "address is like" in cli("recall", path, cues, "--scheduler", address).err


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_worker_that_is_killed_during_a_run_changes_no_answer(path, monkeypatch):
    monkeypatch.setattr(am.dask, "_MOST_CUES", 10)

    class DieInThirdTask(distributed.WorkerPlugin):
        n_started = 0

        def transition(self, key, start, finish, **_):
            self.n_started += finish == "executing" and "find_in_share" in key
            if self.n_started == 3:
                os.kill(os.getpid(), signal.SIGKILL)

    def doom(dask_worker):
        dask_worker.plugins["doom"] = DieInThirdTask()

    with local_cluster(n_workers=2, processes=True) as cluster, distributed.Client(cluster) as client:
        victim = min(client.nthreads())
        client.run(doom, workers=[victim])
        assert_same(am.dask.search(client, path, CUES), am.load(path).search(CUES))
        assert victim not in client.nthreads()


def test_thresholds_neighbours_clusters_and_unknown_features_give_the_local_answers(client, path):
    local, remote = am.load(path), am.dask.ClusterMemory(client, path)
    partial = am.Cues([{"f1", "f2", "f9"}, {"f3"}], [{"f4", "f5"}, {"f6"}])
    for among in None, local.ids[::2], local.ids[5::400]:
        for ask in [
            lambda memory, **chosen: memory.search(
                CUES, None, rule=am.Tversky(0.9, 0.1), min_score=0.7, **chosen
            ),
            lambda memory, **chosen: memory.search(partial, 4, **chosen),
            lambda memory, **chosen: memory.within(partial, 0, **chosen),
            lambda memory, **chosen: memory.neighbors(2, of=local.ids[:50], **chosen),
        ]:
            assert_same(ask(remote, among=among), ask(local, among=among))
    assert_same(remote.clusters(0.62), local.clusters(0.62))


def test_statuses_can_be_read_after_the_client_has_closed(path):
    with local_cluster(n_workers=1, processes=False) as cluster, distributed.Client(cluster) as client:
        best = am.dask.recall(client, path, CUES, rule=am.Hamming())
    assert_same(best, am.load(path).recall(CUES, rule=am.Hamming()))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_scheduler_that_dies_gives_one_line(path):
    np.save(cues := path.with_name("cues.npy"), CUES)
    script = (
        "import os, time, distributed\n"
        "class Die(distributed.SchedulerPlugin):\n"
        "    def update_graph(self, scheduler, keys, **_):\n"
        "        if any('find_in_share' in str(key) for key in keys): os._exit(1)\n"
        "place = dict(protocol='tcp', host='127.0.0.1', dashboard_address='127.0.0.1:0')\n"
        "cluster = distributed.LocalCluster(n_workers=1, processes=False, **place)\n"
        "cluster.scheduler.add_plugin(Die())\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "time.sleep(60)\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as scheduler:
        command = ["-m", "assocmem", "recall", path, cues, "--scheduler", scheduler.stdout.readline().strip()]
        outcome = subprocess.run([sys.executable, *command], capture_output=True, text=True, timeout=50)
    assert outcome.returncode == 2
    assert outcome.stderr.splitlines() == [
        "error: lost the connection to the Dask scheduler; its log says why"
    ]

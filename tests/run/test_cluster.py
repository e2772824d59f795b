import os
import socket
import sys
from contextlib import closing

import pytest

import gpuamelia
from gpuamelia import InputError, RunError
from gpuamelia.run import batching, work
from gpuamelia.run import cluster as runner
from tests.run import small_study
from tests.run.loopback import Cluster
from tests.run.small_study import interrupt, pieces, reused, tables

distributed = pytest.importorskip("distributed")
study, expected = small_study.study, small_study.expected


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With one worker."""
    with closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_workers(1)
        yield cluster


def on(cluster, study):
    return study | {"scheduler": cluster.address, "threads": None}


def test_a_cluster_gives_the_same_tables_from_relative_paths(cluster, study, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    near = {"vcf": [path.relative_to(tmp_path) for path in study["vcf"]], "out": "out"}
    results = gpuamelia.scan(**on(cluster, study) | near)
    assert results.attrs["run"]["device"] == "Dask workers: CPU (Numba)"
    assert tables(study["out"]) == expected


def test_local_and_cluster_runs_carry_on_from_each_other(cluster, study, expected):
    interrupt(study, 2)
    interrupt(on(cluster, study), 5)
    assert reused(gpuamelia.scan(**study)) >= 5 and tables(study["out"]) == expected


def test_a_worker_counts_several_pieces_together_where_draws_are_large(cluster, study, expected, monkeypatch):
    sizes, submit = [], runner.ClusterExecutor.submit

    def note(executor, step, *arguments, **more):
        if step is work.read_and_count:
            sizes.append(len(arguments[0]))
        submit(executor, step, *arguments, **more)

    monkeypatch.setattr(batching, "_SMALL_DRAWS", 0)
    monkeypatch.setattr(runner.ClusterExecutor, "submit", note)
    gpuamelia.scan(**on(cluster, study))
    assert max(sizes) > 1 and tables(study["out"]) == expected


def test_shards_and_their_merge_can_use_a_cluster(cluster, study, expected):
    gpuamelia.scan(**study, shard="1/2")
    gpuamelia.scan(**on(cluster, study), shard="2/2")
    gpuamelia.merge(study["out"], out=study["out"], scheduler=cluster.address, device="cpu", report=False)
    assert tables(study["out"]) == expected


def test_a_worker_killed_mid_run_changes_nothing(cluster, study, expected):
    (victim,) = cluster.add_workers(1)
    with distributed.Client(cluster.address, set_as_default=False) as client:
        (address,) = (address for address, pid in client.run(os.getpid).items() if pid == victim.pid)
        lost = []

        def kill(*_):
            if not lost and (held := client.processing()[address]):
                victim.kill()
                victim.wait()
                lost.extend(held)

        gpuamelia.scan(**on(cluster, study), progress=kill)
    assert lost and tables(study["out"]) == expected


def test_bad_input_in_a_worker_gives_a_short_message_and_no_output(cluster, study):
    lines = study["vcf"][0].read_text().splitlines(keepends=True)
    lines[20] = lines[20].replace("\t50\t", "\tfifty\t", 1)
    study["quality"] = "site"
    study["vcf"][0].write_text("".join(lines))
    stages = []
    with pytest.raises(InputError, match=r"chr1\.vcf.*1:1181") as caught:
        gpuamelia.scan(**on(cluster, study), progress=lambda stage, *_: stages.append(stage))
    assert stages[-1] == "scanning" and len(str(caught.value).splitlines()) == 1 and not study["out"].exists()


def test_a_file_that_workers_cannot_see_is_named(cluster, study, monkeypatch):
    monkeypatch.setattr(runner, "stamps", lambda _: {study["out"] / "elsewhere.vcf": (1, 0)})
    with pytest.raises(RunError, match=r"doesn't see the same .*elsewhere\.vcf.*shared file system"):
        gpuamelia.scan(**on(cluster, study))


def test_workers_of_another_version_are_refused(cluster, study, monkeypatch):
    monkeypatch.setattr("gpuamelia.run.cluster.VERSION", "0.0.1")
    with pytest.raises(RunError, match=r"A worker has gpuamelia .*, not 0\.0\.1"):
        gpuamelia.scan(**on(cluster, study))


def test_a_cluster_that_is_unfit_or_dies_gives_an_error(study, tmp_path, monkeypatch):
    interrupt(study)
    uninstalled = "--preload", "import sys; sys.modules['gpuamelia'] = None"
    with closing(Cluster(tmp_path, *uninstalled)) as unfit:
        with monkeypatch.context() as patch, pytest.raises(RunError, match="has had no worker"):
            patch.setattr(runner, "_NO_WORKER_SECONDS", 0.2)
            gpuamelia.scan(**on(unfit, study))
        unfit.add_workers(1, *uninstalled)
        with pytest.raises(RunError, match="has a worker without the module gpuamelia"):
            gpuamelia.scan(**on(unfit, study))
        with pytest.raises(RunError, match=r"no longer answers.*same command carries on"):
            gpuamelia.scan(**on(unfit, study), progress=lambda _, done, __: done and unfit.scheduler.kill())
    assert len(pieces(study["out"])) == 3


def test_an_address_where_nothing_listens_is_refused(study, monkeypatch):
    monkeypatch.setattr(runner, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(RunError, match="no Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        gpuamelia.scan(**study | {"scheduler": f"127.0.0.1:{reserved.getsockname()[1]}", "threads": None})
    assert not study["out"].exists()


def test_without_dask_the_remedy_is_given(cluster, study, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RunError, match=r"pip install .*\[cluster\]"):
        gpuamelia.scan(**on(cluster, study))

"""Saved work, the safety of folders, and the cluster."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter

import psutil
import pytest
from cohorts import assert_identical
from distributed import Client, LocalCluster

from groupica import InputError, job, load, pipeline, stages, workers
from groupica.data.lists import read_list
from groupica.folder import locked
from groupica.settings import Settings


@pytest.fixture
def work(monkeypatch):
    """Counts of the costly steps, since it was last cleared."""
    counts = Counter()

    def counted(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: (counts.update([name]), original(*a))[1])

    for owner, name in (
        (stages, "reduce_run"),
        (stages, "fit_maps"),
        (pipeline, "reduce_group"),
        (pipeline, "unmix"),
    ):
        counted(owner, name)
    return counts


def test_only_what_changed_is_redone(base, run, work):
    base.write_list(base.paths[:5])
    run(base)
    steps = [
        ([], {}),
        (["--threshold", 3], {}),
        (["--method", "jade", "--overwrite"], {"unmix": 1, "fit_maps": 5}),
    ]
    for words, expected in steps:
        work.clear()
        run(base, *words)
        assert work == expected
    base.write_list()
    work.clear()
    run(base, "--overwrite")
    assert work == {"reduce_run": 1, "reduce_group": 1, "unmix": 1, "fit_maps": 6}


def test_a_changed_input_is_noticed_even_with_its_size_and_date_kept(base, run):
    path = base.folder / "sub-01.nii"
    base.image(base.data(0)).to_filename(path)
    base.write_list([path, *base.paths[1:]])
    run(base)
    before = path.stat()
    base.image(base.data(0)[..., ::-1]).to_filename(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_identical(run(base, "--overwrite"), run(base, out="fresh"))
    assert list(base.folder.parent.glob("out/outdated/*/measures/amplitudes.tsv"))


@pytest.mark.parametrize("harm", ["flip", "truncate", "delete"])
def test_damaged_work_is_never_used(harm, base, run, reference):
    folder = run(base).folder
    for path in [*folder.glob("cache/*-*[0-9a-f]"), *folder.glob("subjects/sub-02*")]:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 4
        path.write_bytes(content if harm == "flip" else content[:3])
        if harm == "delete":
            path.unlink()
    assert_identical(run(base), reference)
    name = "subjects/sub-02_maps.nii.gz"
    assert (folder / name).read_bytes() == (reference.folder / name).read_bytes()


STOP = """
import os, sys
from pathlib import Path
from groupica.cli import main

replace = Path.replace
def stopping(self, target):
    if target.name.startswith(sys.argv[1]):
        os.kill(os.getpid(), int(sys.argv[2]))
    return replace(self, target)
Path.replace = stopping
main(sys.argv[3:])
"""


@pytest.mark.parametrize(
    ("moment", "how", "left"),
    [
        (
            "reduction-",
            signal.SIGKILL,
            {"reduce_run": 6, "reduce_group": 1, "unmix": 1, "fit_maps": 6},
        ),
        ("ica-", signal.SIGKILL, {"unmix": 1, "fit_maps": 6}),
        ("sub-05_maps", signal.SIGKILL, {"fit_maps": 2}),
        ("sub-05_maps", signal.SIGINT, {"fit_maps": 2}),
        ("run.json", signal.SIGKILL, {}),
    ],
)
def test_a_killed_job_resumes(moment, how, left, base, run, reference, work, tmp_path):
    words = [moment, int(how), "run", *base.arguments, "--out", tmp_path / "out", "--jobs", 1]
    done = subprocess.run(
        [sys.executable, "-c", STOP, *map(str, words)], capture_output=True, text=True
    )
    assert done.returncode and "Traceback" not in done.stderr
    with pytest.raises(InputError, match="not a finished"):
        load(tmp_path / "out")
    work.clear()
    assert_identical(run(base), reference)
    assert work == left
    assert not list((tmp_path / "out").rglob("*partial"))


def test_other_peoples_files_are_safe(base, run, tmp_path):
    (thesis := tmp_path / "out" / "tests" / "a" / "thesis.tex").parent.mkdir(parents=True)
    thesis.write_text("years of work")
    assert "did not write" in run(base, code=1)
    assert len(list((tmp_path / "out").rglob("*"))) == 3
    run(base, "--overwrite")
    run(base, "--overwrite", "--seed", 1)
    assert thesis.read_text() == "years of work"


def test_a_different_analysis_needs_overwrite_and_leaves_nothing_stale(base, run, cli, reference):
    folder = run(base).folder
    cli("compare", folder)
    cli("export", folder, "--to", "spm")
    assert "changed: n_components" in run(base, "--components", 2, code=1)
    assert "converged" in run(base, "--max-iter", 1, "--overwrite", code=1)
    assert_identical(load(folder), reference)
    assert "method_agreement" in run(base, "--threshold", 4).components
    assert not (folder / "spm").exists()
    (folder / "compare" / "notes.txt").write_text("mine")
    base.write_list(base.paths[:4])
    assert "method_agreement" not in run(base, "--overwrite").components
    assert len(list(folder.glob("subjects/*"))) == 8
    assert [path.name for path in (folder / "compare").iterdir()] == ["notes.txt"]


def test_two_jobs_cannot_share_a_folder(base, run, cli):
    folder = run(base).folder
    with locked(folder):
        assert "another groupica job" in run(base, code=1)
        assert "another groupica job" in cli("compare", folder, code=1)


def test_a_result_can_be_moved_and_its_cache_deleted(base, run, cli, tmp_path, reference):
    moved = run(base).folder.rename(tmp_path / "moved")
    shutil.rmtree(base.folder)
    assert "reappear" in cli("stability", moved, "--starts", 3, "--splits", 1, "--jobs", 1)
    shutil.rmtree(moved / "cache")
    assert "reductions are gone" in cli("stability", moved, "--starts", 3, "--jobs", 1)
    assert load(moved).components["split_half"].notna().all()
    assert_identical(load(moved), reference)
    record = json.loads((moved / "run.json").read_text())
    (moved / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    assert "newer groupica" in cli("report", moved, code=1)


def test_workers_respect_slurm_and_memory(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "500")
    assert (workers.available_cores(), workers.available_memory()) == (1, 500 * 2**20)
    assert workers.Workers(in_flight=8).holding(150e6).in_flight == 2


def test_a_cluster_gives_the_local_result_and_survives_a_killed_worker(
    base, run, reference, tmp_path
):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options, local_directory=tmp_path) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert_identical(run(base, "--scheduler", cluster.scheduler_address), reference)
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))

        def kill_midway(stage, done, total):
            if stage == "Reducing runs" and done == 0:
                victim.suspend()  # so that it surely holds unfinished tasks when it dies
                threading.Timer(0.5, victim.kill).start()

        settings = Settings(3, mask=base.mask_path, scheduler=cluster.scheduler_address)
        to = job.Destination(tmp_path / "survivor", report=False)
        assert_identical(job.run(read_list(base.list), settings, to, kill_midway).result, reference)
        assert not victim.is_running() or victim.status() == psutil.STATUS_ZOMBIE


def test_a_result_never_replaces_its_inputs(base, run):
    assert "would replace this input" in run(base, "--overwrite", out="data", code=1)


def test_an_interrupted_rerun_still_guards_the_analysis(base, run, cli):
    folder = run(base).folder
    cli("compare", folder)
    (folder / "run.json").unlink()
    assert "different analysis" in run(base, "--components", 2, code=1)
    assert run(base).summary("compare")

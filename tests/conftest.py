import os
from pathlib import Path

import pytest
from cohorts import Cohort

from groupica import load
from groupica.cli import main


@pytest.fixture
def data():
    """The folder of real files, which cannot be shipped."""
    folder = os.environ.get("GROUPICA_TEST_DATA")
    if not folder:
        pytest.skip("GROUPICA_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run a command that must end with `code`, and return all that it printed."""

    def call(*words, code=0):
        status = 0
        try:
            main(list(map(str, words)))
        except SystemExit as end:
            status = end.code
        printed = "".join(capsys.readouterr())
        assert status == code, printed
        return printed

    return call


@pytest.fixture
def base(tmp_path):
    return Cohort(tmp_path / "data").save()


@pytest.fixture
def run(cli, tmp_path):
    """`groupica run` on a cohort. Returns the result, or for a failure what was printed."""

    def call(cohort, *words, out="out", code=0):
        printed = cli(
            "run", *cohort.arguments, "--out", tmp_path / out, "--no-report", *words, code=code
        )
        return printed if code else load(tmp_path / out)

    return call


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The result on the plain cohort. Tests must not change it."""
    cohort = Cohort(tmp_path_factory.mktemp("reference")).save()
    main(["run", *map(str, cohort.arguments), "--out", str(cohort.folder / "out"), "--no-report"])
    return load(cohort.folder / "out")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's result, in MNI space. Tests must not change it."""
    folder = tmp_path_factory.mktemp("demo")
    main(["demo", "--out", str(folder)])
    return load(folder)

"""Cleaning against nilearn."""

import shutil

import numpy as np
import pandas as pd
import pytest
from cohorts import agreement, correlations
from nilearn import signal
from nilearn.image import smooth_img
from nilearn.interfaces.fmriprep import load_confounds_strategy
from scipy import fft, linalg

from groupica import GroupICA, InputError, load
from groupica.data.cleaning import Cleaning
from groupica.data.confounds import Confounds, read_confounds
from groupica.data.space import Grid, Space
from groupica.settings import Settings


def cleaned(x, regressors, scrubbed=None, **options):
    flags = np.zeros(len(x), dtype=bool)
    confounds = Confounds("all", regressors, flags, flags if scrubbed is None else scrubbed, flags)
    cleaning = Cleaning.plan(confounds, 2.0, Settings(**options))
    data = x[cleaning.kept]
    cleaning.apply(data)
    return data, cleaning


@pytest.mark.parametrize("high_pass", [None, 0.011])
@pytest.mark.parametrize("scrub", [False, True])
def test_cleaning_equals_signal_clean(high_pass, scrub):
    rng = np.random.default_rng(0)
    x, regressors = (
        rng.standard_normal((120, 30)) + 50,
        rng.standard_normal((120, 5)).cumsum(axis=0),
    )
    scrubbed = (rng.random(120) < 0.1) & scrub
    ours, cleaning = cleaned(x, regressors, scrubbed, high_pass=high_pass)
    options = {"filter": "cosine" if high_pass else False, "high_pass": high_pass, "t_r": 2.0}
    theirs = signal.clean(
        x,
        confounds=regressors,
        sample_mask=cleaning.kept,
        detrend=False,
        standardize=None,
        **options,
    )
    np.testing.assert_allclose(ours, theirs - theirs.mean(axis=0), atol=1e-8)


def test_no_step_undoes_another_and_the_rank_is_counted():
    rng = np.random.default_rng(1)
    spiky = np.linspace(0, 3, 100) + 5 * (rng.random(100) < 0.05)
    regressors = np.column_stack([spiky, 2 * spiky, np.ones(100)])
    data, cleaning = cleaned(
        rng.standard_normal((100, 200)), regressors, high_pass=0.011, low_pass=0.101
    )
    hertz = np.arange(100) / 400
    np.testing.assert_allclose(spiky @ data, 0, atol=1e-8)
    np.testing.assert_allclose(
        fft.dct(data, axis=0)[(hertz < 0.011) | (hertz > 0.101)], 0, atol=1e-8
    )
    assert cleaning.rank == np.linalg.matrix_rank(data, tol=1e-8) == 35


@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
@pytest.mark.parametrize(
    "stem", ["test_desc-confounds_regressors", "test-v21_desc-confounds_timeseries"]
)
def test_strategies_equal_those_of_nilearn(strategy, stem, data, tmp_path):
    name = "sub-1_task-a_" + stem.split("_", 1)[1]
    for extension in (".tsv", ".json"):
        shutil.copy(data / "fmriprep-confounds" / (stem + extension), tmp_path / (name + extension))
    (bold := tmp_path / "sub-1_task-a_space-MNI_desc-preproc_bold.nii.gz").touch()
    settings = Settings(denoise=strategy, scrub_fd=0.3 if strategy == "scrubbing" else None)
    options = {"fd_threshold": 0.3} if strategy == "scrubbing" else {}
    theirs, kept = load_confounds_strategy(str(bold), strategy, demean=False, **options)
    ours = read_confounds(tmp_path / f"{name}.tsv", 30, settings)
    np.testing.assert_array_equal(Cleaning.plan(ours, None, settings).kept, kept)
    np.testing.assert_allclose(np.sort(ours.regressors, axis=1), np.sort(theirs, axis=1))


@pytest.mark.parametrize("style", ["tsv", "excel", "bare", "indexed"])
def test_confounds_as_people_save_them(style, tmp_path):
    values = np.random.default_rng(0).standard_normal((20, 3)).round(5)
    table, path = pd.DataFrame(values, columns=["a", "b", "c"]), tmp_path / "confounds.txt"
    if style == "bare":
        np.savetxt(path, values, "%15.6e")
    elif style == "excel":
        path.write_text(
            "Motion;;\n" + table.to_csv(sep=";", decimal=",", index=False) + ";;\n", "utf-8-sig"
        )
    else:
        table.to_csv(path, sep="\t", index=style == "indexed")
    np.testing.assert_allclose(read_confounds(path, 20, Settings()).regressors, values)
    with pytest.raises(InputError, match="20 rows of confounds for a run of 21"):
        read_confounds(path, 21, Settings())


def with_confounds(base, tables):
    for k, table in enumerate(tables):
        pd.DataFrame(table).to_csv(base.folder / f"{k}.tsv", sep="\t", index=False, na_rep="n/a")
    base.list.write_text(
        "path\tconfounds\n" + "".join(f"{p.name}\t{k}.tsv\n" for k, p in enumerate(base.paths))
    )


def test_dummy_volumes_equal_trimmed_files(base, run):
    for k in range(6):
        base.write(k, base.data(k)[..., 3:])
    trimmed = run(base, "--high-pass", 0.01, out="trimmed")
    for k in range(6):
        base.write(k, base.data(k) * np.r_[1.5, 1.2, 1.1, np.ones(57)].astype(np.float32))
    counted = run(base, "--high-pass", 0.01, "--dummy-volumes", 3, out="counted")
    noticed = run(base, "--high-pass", 0.01, out="noticed")
    assert "first 3 volumes as too bright" in noticed.record["notes"][0]
    with_confounds(base, [{f"non_steady_state_outlier0{v}": np.eye(60)[v] for v in range(3)}] * 6)
    for result in (counted, noticed, run(base, "--high-pass", 0.01, "--dummy-volumes", 0)):
        courses = result.timecourses("sub-01")
        assert np.isnan(courses[:3]).all()
        np.testing.assert_array_equal(courses[3:], trimmed.timecourses("sub-01"))
    assert (counted.folder / "subjects/sub-01_timecourses.tsv").read_text().split("\n")[
        1
    ] == "n/a\tn/a\tn/a"


def test_motion_scrubs_volumes_and_excludes_runs(base, run):
    displacement = np.full((6, 60), 0.1)
    displacement[:, 0], displacement[0, 20], displacement[5] = np.nan, 2, 9
    with_confounds(base, [{"framewise_displacement": row} for row in displacement])
    printed = run(base, "--scrub-fd", 0.5, code=1)
    assert "sub-06" in printed and "0 of 60 are kept" in printed
    result = run(base, "--scrub-fd", 0.5, "--max-mean-fd", 1)
    assert "9.00 mm" in result.record["excluded"]["sub-06"] and len(result.ids) == 5
    assert np.flatnonzero(np.isnan(result.timecourses("sub-01")[:, 0])).tolist() == [20]
    assert result.subjects["mean_fd"][1] == pytest.approx(0.1)


def test_smoothing_equals_nilearn_away_from_the_edge(base, run, reference):
    image = base.image(np.random.default_rng(0).random((24, 22, 20)), np.diag([-2.0, 3, 4, 1]))
    space = Space.of(Grid(image.shape, image.affine))
    ours = space.unmask(space.smoother(6)(image.get_fdata().ravel(order="F")[space.voxels]))
    inner = (slice(6, -6),) * 3
    np.testing.assert_allclose(ours[inner], smooth_img(image, 6).get_fdata()[inner], atol=1e-3)
    assert (
        0.9
        < np.abs(
            correlations(
                run(base, "--smooth", 6).components_img,
                reference.components_img,
                reference.mask_img,
            )
        )
        .max(axis=1)
        .min()
        < 0.999
    )


def test_bids_is_denoised_by_default_and_alike_in_projection(cli, tmp_path):
    words = ["--subjects", 4, "--networks", 4, "--voxel-size", 8, "--fmriprep"]
    cli("simulate", "--out", tmp_path / "bids", *words)
    printed = cli("run", "--bids", tmp_path / "bids", "--components", 4, "--out", tmp_path / "out")
    assert "24 motion parameters" in printed
    cli(
        "project",
        "--bids",
        tmp_path / "bids",
        "--maps",
        tmp_path / "out",
        "--out",
        tmp_path / "again",
    )
    result, again = load(tmp_path / "out"), load(tmp_path / "again")
    courses = result.timecourses("sub-001_task-rest")
    np.testing.assert_allclose(again.timecourses("sub-001_task-rest"), courses, atol=1e-4)
    assert agreement(result, again) > 0.9999
    listed = ["--subjects", tmp_path / "bids/list.txt", "--components", 4, "--max-mean-fd", 5]
    assert "was not denoised" in cli("run", *listed, "--out", tmp_path / "listed", "--no-report")
    assert not load(tmp_path / "listed").subjects["regressors"].any()
    theirs, kept = load_confounds_strategy(result.subjects["path"][0], "simple")
    assert np.flatnonzero(np.isfinite(courses[:, 0])).tolist() == kept.tolist()
    assert np.cos(linalg.subspace_angles(theirs.to_numpy()[kept], courses[kept])).max() < 1e-3


@pytest.mark.parametrize("band", [{}, {"high_pass": 0.01, "low_pass": 0.2}])
def test_amplitudes_do_not_depend_on_how_many_volumes_are_left(band):
    rng, sds = np.random.default_rng(0), []
    for count, share in ((300, 0), (80, 0), (120, 0.3)):
        x, regressors = rng.standard_normal((count, 3000)), rng.standard_normal((count, 26))
        data, cleaning = cleaned(x, regressors, rng.random(count) < share, **band)
        sds.append(data.std(axis=0, ddof=1).mean() * cleaning.amplitude_scale(cleaning.rank))
    np.testing.assert_allclose(sds, sds[0], rtol=0.02)


def test_transform_cleans_as_fit_did(base):
    rng = np.random.default_rng(0)
    with_confounds(base, [rng.standard_normal((60, 9)) for _ in range(6)])
    tables = [base.folder / f"{k}.tsv" for k in range(6)]
    for table in tables:
        table.write_text(table.read_text().partition("\n")[2])
    model = GroupICA(3, mask=base.mask_path).fit(base.paths, confounds=tables)
    np.testing.assert_array_equal(model.transform(base.paths[2])[0], model.timecourses_[2])
    with pytest.warns(UserWarning, match="not denoised as the maps' own runs"):
        model.transform(base.image(base.data(0)))

"""Stability, comparison and the simulation study."""

import shutil
from math import comb

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import Cohort
from nilearn.image import resample_img
from scipy import ndimage, spatial, stats

import groupica
from groupica import ica, plotting
from groupica.analysis import study
from groupica.analysis.stability import chance_of_best, classical_mds
from groupica.simulate.laws import MIXTURES


def smooth_cohort(folder, signal):
    cohort = Cohort(folder, subjects=10, signal=signal, side=26)
    smooth = [ndimage.gaussian_filter(noise, (1, 1, 1, 0), mode="wrap") for noise in cohort.noise]
    cohort.noise = [noise / noise.std() for noise in smooth]
    return cohort.save()


def test_planted_networks_survive_halving_and_point_to_their_number(tmp_path, run):
    cohort = smooth_cohort(tmp_path / "data", signal=6)
    result = run(cohort, "--components", 6)
    for path in cohort.paths:
        path.unlink()
    found = groupica.stability(result, starts=20, splits=3, orders=(2, 3, 6, 9))
    table, planted = result.components, cohort.match(result)[0]
    assert len(table) == 6
    assert table["split_half"][planted].min() > 0.8
    assert table["split_half"].drop(planted).max() < 0.3
    assert table["start_stability"][planted].min() > 0.98
    assert found.summary["suggested_order"] == 3
    assert found.tables["basins"]["starts"].sum() == found.tables["starts"]["converged"].sum()
    assert set(plotting.plot_stability(result)) == {
        p.stem for p in result.folder.glob("stability/*.png")
    }


def test_smooth_noise_fails_halving(tmp_path, run):
    result = run(smooth_cohort(tmp_path / "data", signal=0), "--components", 5)
    found = groupica.stability(result, starts=5, splits=3, orders=(3, 6), n_jobs=1)
    assert result.components["split_half"].max() < 0.3
    assert found.summary["suggested_order"] is None


def test_the_chance_of_the_best_is_hypergeometric():
    expected = [1 - comb(400, j) / comb(1000, j) for j in range(1, 11)]
    np.testing.assert_allclose(chance_of_best(1000, 600)[:10], expected)
    assert np.argmax(chance_of_best(1000, 475) >= 0.95) + 1 == 5  # the paper's Infomax


def test_mds_recovers_a_plane():
    distances = spatial.distance.pdist(np.random.default_rng(0).standard_normal((9, 2)))
    points = classical_mds(spatial.distance.squareform(distances))
    np.testing.assert_allclose(spatial.distance.pdist(points), distances)


def test_methods_agree_with_each_other_and_not_with_the_svd(demo, tmp_path):
    result = groupica.load(shutil.copytree(demo.folder, tmp_path / "out"))
    found = groupica.compare(result)
    assert result.components["method_agreement"].min() > 0.85
    md = found.tables["distances"].query("measure == 'md'")
    against_svd = md["method_b"] == "svd"
    assert md["distance"][~against_svd].max() < 0.5 < md["distance"][against_svd].min()
    assert md["p_null"][~against_svd].max() < 0.002
    row = found.tables["components"].iloc[0]
    first, second = (result.whitened @ w[0] for w in found.arrays["unmixing"][:2])
    assert row["correlation"] == pytest.approx(np.corrcoef(first, second)[0, 1], abs=1e-4)
    assert row["ks"] == pytest.approx(stats.ks_2samp(first, second).statistic)
    information = found.tables["dependence"].set_index("method")["mean_mutual_information"]
    assert information.idxmax() == "svd"
    assert "Other methods" in (result.folder / "report.html").read_text()
    assert len(plotting.plot_comparison(result)) == 4


def test_maps_match_across_grids_signs_and_counts(base, run, cli, tmp_path):
    result = run(base)
    other = nib.Nifti1Image(base.maps[..., [2, 0]] * [1, -1], base.affine)
    resample_img(other, np.diag([-2.0, 2, 2]), interpolation="linear").to_filename(
        tmp_path / "melodic_IC.nii.gz"
    )
    cli("compare", result.folder, tmp_path / "melodic_IC.nii.gz")
    table = result.table("matches/melodic_IC/matches.tsv").loc[base.match(result)[0][[2, 0]]]
    assert list(table["match"]) == ["1", "2"] and list(table["sign"]) == [1, -1]
    assert table["correlation"].min() > 0.9
    found = groupica.compare(result, run(base, "--components", 5, out="five"))
    assert found.tables["matches"]["correlation"].count() == 3 and len(found.tables["matches"]) == 5


def test_a_start_that_beats_the_result_is_reported(base, run):
    class Lazy:
        def solve(self, z, start):
            return ica.Solution(start, -1.0, 1, True)

    model = groupica.GroupICA(3, mask=base.mask_path, method=Lazy(), out=base.folder / "out").fit(
        base.paths
    )
    found = groupica.stability(model.result_, backend=ica.ProDenICA(), starts=4, splits=0, n_jobs=1)
    assert "better optimum" in found.summary["notes"][0]


def test_figure_1_shows_the_papers_failures():
    curves = pd.concat(study._two_sources(131_072, 1, 0, law)[0] for law in "bgr")
    verdict = study._optima(curves).set_index(["method", "law"])["truth_is"]
    assert list(verdict["ProDenICA"]) == ["global maximum"] * 3
    assert list(verdict["FastICA"]) == ["global maximum", "global maximum", "minimum"]
    assert list(verdict["Infomax"][:2]) == ["global maximum", "minimum"]


@pytest.mark.parametrize("law", "jk")
def test_fasticas_exact_objective_peaks_at_the_truth_for_j_and_k(law):
    """Unlike the paper's figure 1. A rotated pair of Gaussian mixtures is a Gaussian mixture."""
    means, weights = map(np.array, MIXTURES[law])
    means = means - weights @ means
    nodes, heights = np.polynomial.hermite_e.hermegauss(60)

    def excess(a, b):
        x = (np.add.outer(a * means, b * means)[..., None] + nodes) / np.sqrt(
            1 + weights @ means**2
        )
        return weights @ (np.log(np.cosh(x)) @ heights / heights.sum()) @ weights - 0.3745672075

    turns = np.exp(1j * np.linspace(0, np.pi / 4, 20))
    assert (
        np.argmax([excess(t.real, t.imag) ** 2 + excess(-t.imag, t.real) ** 2 for t in turns]) == 0
    )


def test_the_quick_study(cli, tmp_path):
    cli("study", "--quick", "--out", tmp_path)
    accuracy = pd.read_csv(tmp_path / "accuracy.tsv", sep="\t").groupby("method")["md"].mean()
    assert accuracy["ProDenICA"] < accuracy["FastICA"] < accuracy["Infomax"]
    assert (tmp_path / "figure1.png").exists() and (tmp_path / "figure2.png").exists()
    assert "not this study" in cli("study", "--out", tmp_path, code=1)

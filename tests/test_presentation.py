"""Labels, figures and exports."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import datasets
from sklearn.utils import Bunch

from groupica import load, plotting
from groupica.analysis.labels import describe_maps, open_atlas
from groupica.data.coverage import mni_mask
from groupica.data.images import read_maps, read_mask
from groupica.export.fsl import ft_mix
from groupica.plotting.canvas import Slicer


@pytest.fixture
def published(data):
    folder = data / "abide-melodic-maps"
    space = read_mask(folder / "mask_3mm.nii.gz")
    return (
        read_maps(folder / "maps_3mm.nii.gz", space),
        space,
        pd.read_csv(folder / "networks.tsv", sep="\t"),
    )


def test_published_networks_get_their_authors_labels(published):
    maps, space, networks = published
    labels = describe_maps(maps, space, None, mni=True)["label"]
    words = ["default mode", "visual", "salience", "auditory", "frontoparietal", "motor"]
    words += ["cerebellum", "dorsal attention", "language"]
    hits = [
        any(word in theirs.lower() and word in str(labels[k - 1]).lower() for word in words)
        for k, theirs in networks.to_numpy()
    ]
    assert sum(hits) >= 11


def test_a_label_atlas_with_its_look_up_table(published, data):
    image, table = next(data.glob("yeo-2011/*.nii.gz")), next(data.glob("yeo-2011/*.txt"))
    labels = describe_maps(*published[:2], open_atlas(image, table), mni=True)["label"]
    assert "Vis" in labels[1] and "Default" in labels[0] and "SomMot" in labels[17]


def test_landmarks_give_labels_and_artefact_evidence():
    space = mni_mask()
    places = [(0, -82, 4), (-38, -24, 60), (24, -64, -34), (-8, 4, 18)]
    maps = np.array(
        [
            8 * np.exp(-np.sum((space.xyz.T - p) ** 2, axis=1) / (400 if k < 3 else 40))
            for k, p in enumerate(places)
        ]
    )
    found = describe_maps(np.vstack([maps, 5.0 * space.edge(2)]), space, None, mni=True)
    assert found["label"] == ["Visual", "Somatomotor, dorsal", "Cerebellum", None, None]
    assert found["csf_share"].argmax() == 3 and found["edge_share"][4] == pytest.approx(1)


def test_an_atlas_of_maps_and_a_fetched_one(base, run, reference, monkeypatch):
    nib.Nifti1Image(base.maps, base.affine).to_filename(atlas := base.folder / "atlas.nii.gz")
    (base.folder / "atlas.tsv").write_text("index\tname\n1\tleft\n2\tfront\n3\tback\n")
    result = run(base, "--atlas", atlas)
    assert list(result.components["label"][base.match(result)[0]]) == ["left", "front", "back"]
    monkeypatch.setattr(datasets, "fetch_atlas_smith_2009", lambda **_: Bunch(maps=str(atlas)))
    for mni in (True, False):
        labels = describe_maps(reference.maps, reference.space, open_atlas("smith10"), mni)["label"]
        assert ("Medial visual" in labels) == mni


def test_figures(demo, reference, base):
    for result in (demo, reference):
        assert len(plotting.plot_overview(result).axes) == len(result.names)
        titles = {axis.get_title() for axis in plotting.plot_component(result.folder, "IC02").axes}
        assert {"Mean spectrum", "Fitted density", "Threshold"} <= titles
    left = reference.maps[base.match(reference)[0][0]]
    picture = Slicer(reference, reference.space).cut(
        left, np.zeros(3), [2], (-np.inf, left.max() / 2)
    )
    assert np.nonzero(picture[..., 0] > picture[..., 2] + 0.5)[1].max() < picture.shape[1] / 2


def test_fslpy_opens_the_export(demo, cli, tmp_path):
    fixlabels = pytest.importorskip("fsl.data.fixlabels")
    melodicanalysis = pytest.importorskip("fsl.data.melodicanalysis")
    result = load(shutil.copytree(demo.folder, tmp_path / "out"))
    assert "fsleyes" in cli("export", result.folder, "--to", "fsl")
    folder = result.folder / "fsl/groupica.ica"
    image = pytest.importorskip("fsl.data.melodicimage").MelodicImage(str(folder))
    courses = np.vstack([result.timecourses(name) for name in result.ids])
    np.testing.assert_array_equal(image.data, result.components_img.get_fdata())
    np.testing.assert_allclose(image.getComponentTimeSeries(3), courses[:, 3])
    assert len(image.getComponentPowerSpectrum(3)) == len(courses) // 2
    assert melodicanalysis.getMeanFile(str(folder)) and image.getReportFile()
    home, labels, noise = fixlabels.loadLabelFile(str(folder / "labels.txt"), returnIndices=True)
    assert melodicanalysis.isMelodicDir(home) and len(labels) == 10 and noise == []
    last = nib.load(folder / "stats/thresh_zstat10.nii.gz").get_fdata()
    np.testing.assert_array_equal(last, result.thresholded_img.get_fdata()[..., 9])
    stages = result.folder / "fsl/dual_regression"
    assert len(list(stages.glob("*.txt"))) == 12
    np.testing.assert_allclose(
        np.loadtxt(stages / "dr_stage1_subject00002.txt"), result.timecourses("sub-003")
    )
    gathered = nib.load(stages / "dr_stage2_ic0004.nii.gz").get_fdata()
    np.testing.assert_array_equal(
        gathered[..., 2], result.subject_maps_img("sub-003").get_fdata()[..., 4]
    )


def test_the_tr_stub_sets_fslpys_tr(base, run, cli):
    folder = run(base).folder
    cli("export", folder, "--to", "fsl", "--tr-stub")
    assert (
        pytest.importorskip("fsl.data.melodicimage")
        .MelodicImage(str(folder / "fsl/groupica.ica"))
        .tr
        == 2
    )


def test_ftmix_equals_melodics(data):
    mix, expected = (
        np.loadtxt(data / "melodic-text-files" / f"melodic_{n}") for n in ("mix", "FTmix")
    )
    np.testing.assert_allclose(ft_mix(mix), expected, rtol=1e-4, atol=1e-5)
    assert len(ft_mix(mix[:21])) == 11


def test_the_spm_export(base, run, cli):
    result = run(base)
    assert "Check Reg" in cli("export", result.folder, "--to", "spm")
    files = list(result.folder.glob("spm/**/*.nii"))
    assert len(files) == 2 + 2 * 3 + 6 * 3 and all(nib.load(path).ndim == 3 for path in files)
    shown, expected = (
        nib.load(result.folder / "spm/IC02_thresholded.nii"),
        result.thresholded_img.get_fdata()[..., 1],
    )
    np.testing.assert_array_equal(shown.get_fdata(), np.where(expected == 0, np.nan, expected))
    np.testing.assert_array_equal(shown.get_sform(), shown.get_qform())
    own = nib.load(result.folder / "spm/subjects/IC03/sub-05_IC03.nii").get_fdata()
    np.testing.assert_array_equal(
        own[base.mask], result.subject_maps_img("sub-05").get_fdata()[base.mask][:, 2]
    )

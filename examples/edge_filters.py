"""The independent components of natural image patches are edge filters."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d

from groupica import ICA, ica

SIDE = 12
photographs = [np.log1p(picture.mean(axis=2)) for picture in load_sample_images().images]
patches = np.vstack(
    [extract_patches_2d(p, (SIDE, SIDE), max_patches=15_000, random_state=0) for p in photographs]
)
patches = patches.reshape(len(patches), -1)
patches -= patches.mean(axis=1, keepdims=True)

model = ICA(64, method="fastica", n_init=1)
print("Median excess kurtosis:", np.median(ica.kurtosis(model.fit_transform(patches))).round(1))

figure, axes = plt.subplots(8, 8, figsize=(6, 6), layout="constrained")
for axis, weights in zip(axes.flat, model.components_, strict=True):
    reach = np.abs(weights).max()
    axis.imshow(weights.reshape(SIDE, SIDE), cmap="gray", vmin=-reach, vmax=reach)
    axis.set_axis_off()
figure.savefig("edge_filters.png")

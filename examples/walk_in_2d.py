"""ICA in two dimensions: mix, whiten, then turn until the marginal entropies are least."""

import matplotlib.pyplot as plt
import numpy as np

from groupica import ICA, ica

rng = np.random.default_rng(0)
sources = rng.uniform(-1, 1, (3000, 2))
mixed = sources @ np.array([[2.0, 1.0], [0.6, 1.4]])
white = ica.whiten(mixed).z

angles = np.linspace(0, np.pi / 2, 91)
turned = [white @ ica.givens([angle]).T for angle in angles]
entropies = [ica.entropy(points).sum() for points in turned]
best = turned[np.argmin(entropies)]

figure, axes = plt.subplots(1, 5, figsize=(15, 3.2), layout="constrained")
for axis, (title, points) in zip(
    axes,
    {"sources": sources, "mixed": mixed, "whitened": white, "turned": best}.items(),
    strict=False,
):
    axis.scatter(*points.T, s=2)
    axis.set(title=f"{title}: MI {ica.mutual_information(points)[0, 1]:.2f}", aspect="equal")
axes[4].plot(np.degrees(angles), entropies)
axes[4].set(xlabel="angle, degrees", ylabel="sum of marginal entropies, nats")
figure.savefig("walk_in_2d.png")
print("Agreement with ICA():", ica.match(best, ICA().fit_transform(mixed)).correlation.round(3))

"""nilearn's CanICA as a process of its own: canica.py LIST MASK COMPONENTS auto|none OUTPUT.npz"""

import sys
from pathlib import Path

import numpy as np
from nilearn.decomposition import CanICA

listing, mask, components, threshold, output = sys.argv[1:]
paths = [str(Path(listing).parent / line) for line in Path(listing).read_text().splitlines()]
model = CanICA(
    n_components=int(components),
    mask=mask,
    threshold=None if threshold == "none" else threshold,
    n_jobs=2,
    random_state=0,
).fit(paths)
np.savez(output, *model.transform(paths), maps=model.components_)

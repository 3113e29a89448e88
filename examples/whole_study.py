"""From simulated patients and controls to a corrected result and a figure."""

import groupica
from groupica import plotting
from groupica.simulate.cohort import simulate
from groupica.simulate.design import Cohort

listing = simulate("patients", Cohort(subjects=32, networks=6, effect=1.0, voxel_size=6))
result = groupica.GroupICA(n_components=6, out="finding").fit(listing).result_

design = listing.with_name("participants.tsv")
found = groupica.group_test(result, design, "group", covariates=["age", "site"], blocks="site")
print(*found.summary["readings"], *found.summary["sentences"], found.tables["maps"], sep="\n")
plotting.plot_test(result, found).savefig("finding.png")

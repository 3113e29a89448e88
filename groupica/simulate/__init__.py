"""Data with a known answer: the paper's source laws, and fMRI cohorts."""

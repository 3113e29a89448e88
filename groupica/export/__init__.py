"""A result in the forms that FSL and SPM open."""

from groupica.export.fsl import to_fsl
from groupica.export.spm import to_spm

__all__ = ["to_fsl", "to_spm"]

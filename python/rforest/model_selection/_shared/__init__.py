"""Runs a study of an rforest estimator with shared work, and the scores of separate fits.

Columns are ranked once (`folds`). Best-first growth with fewer leaves is a prefix of that with more, and a
smaller forest is a prefix of a larger one, so one growth serves a family of candidates (`families`). Many
families and folds grow in one call (`growth`), and are scored in batches (`scoring`, `out_of_bag`).
"""

from rforest.model_selection._shared.growth import can_share, run_shared

__all__ = ["can_share", "run_shared"]

"""How the auto forests learn: a mix of forests, boosting, and a calibration that joins the two.

All of it is judged on rows that the trees did not see. Its cost is counted from the shapes of the trees, so
neither the clock nor the threads can change the result.
"""

from rforest._model.auto.blend import fit_auto
from rforest._model.auto.problem import Problem

__all__ = ["Problem", "fit_auto"]

"""How the auto forests learn: a mix of forests, boosting, and a calibration that joins the two.

All of it is judged on rows that the trees did not see. Its cost is planned in the trees of a default forest,
from the shape of the table alone, so neither the clock nor the threads can change the result.
"""

from rforest._model.auto.blend import BUDGET, fit_auto
from rforest._model.auto.problem import Problem

__all__ = ["BUDGET", "Problem", "fit_auto"]

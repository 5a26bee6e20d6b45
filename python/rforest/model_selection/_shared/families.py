"""Groups the candidates that differ only in `max_leaf_nodes` and `n_estimators`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from rforest._estimator import TreeModel
from rforest.model_selection._candidates import Candidate

# Trees are held until they are scored; this bounds their leaves, and so their memory.
LEAVES_AT_ONCE = 1 << 21

_NESTED = ("max_leaf_nodes", "n_estimators")
_BY_VALUE = frozenset({int, float, str, bool, type(None)})

# Candidates by their number of trees, each with its place in the study. None is every tree that was grown.
Stages: TypeAlias = list[tuple[int | None, int]]


class Family(NamedTuple):
    """Candidates that one growth of the `largest` serves."""

    largest: Candidate
    budgets: list[int] | None  # rising values of `max_leaf_nodes`; None if that is unlimited
    stages: list[Stages]  # for each budget

    @property
    def members(self) -> list[int]:
        return [place for stages in self.stages for _, place in stages]

    def leaves_per_tree(self, n_rows: int) -> int:
        """At most this many, over all budgets."""
        return sum(min(budget, n_rows) for budget in self.budgets or [n_rows])


def group_candidates(estimator: TreeModel, candidates: Sequence[Candidate], n_rows: int) -> Iterator[Family]:
    defaults = estimator.get_params(deep=False)
    groups: dict[Any, dict[Any, Stages]] = defaultdict(lambda: defaultdict(list))
    for place, candidate in enumerate(candidates):
        budget = candidate.get("max_leaf_nodes", defaults["max_leaf_nodes"])
        counted = "n_estimators" in defaults and candidate.get("sampler", defaults["sampler"]) is None
        trees = int(candidate.get("n_estimators", defaults["n_estimators"])) if counted else None
        # By type too: 1 is one feature, and 1.0 is all of them.
        rest = [
            (name, type(value), value if type(value) in _BY_VALUE or isinstance(value, Real) else id(value))
            for name, value in candidate.items()
            if name not in _NESTED
        ]
        # Unlimited trees grow depth first, which draws features in another order.
        groups[(budget is None, *rest)][budget and min(int(budget), n_rows + 1)].append((trees, place))
    for group in groups.values():
        yield from _families(group, candidates, n_rows)


def _families(group: dict[Any, Stages], candidates: Sequence[Candidate], n_rows: int) -> Iterator[Family]:
    """One family, or several if the forests for all its budgets would take too much memory."""
    n_trees = max(trees or 0 for stages in group.values() for trees, _ in stages)
    runs: list[list[Any]] = [[]]
    leaves = 0
    for budget in sorted(group):
        leaves += (cost := (budget or n_rows) * max(n_trees, 1))
        if runs[-1] and leaves > LEAVES_AT_ONCE:
            runs.append([])
            leaves = cost
        runs[-1].append(budget)
    for run in runs:
        stages = [sorted(group[budget]) if n_trees else group[budget] for budget in run]
        largest = {**candidates[stages[0][0][1]], "max_leaf_nodes": run[-1]}
        if n_trees:
            largest["n_estimators"] = max(of_budget[-1][0] or 0 for of_budget in stages)
        yield Family(largest, None if run == [None] else run, stages)

"""Runs the stages of an auto fit, and joins their results in one record."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._model.auto.boosting import boost, error_shrinkage
from rforest._model.auto.mix import Mix, Trials
from rforest._model.auto.problem import Problem
from rforest._model.bagging import draws_by_weight
from rforest._model.calibration import Calibration, calibrate_classes, calibrate_numbers, floor_for
from rforest._model.decision import Deciding
from rforest._model.fitted import Fitted
from rforest._model.intervals import keep_errors
from rforest._model.out_of_bag import OutOfBagScorer, is_scored
from rforest._model.training import Training
from rforest._spec import Floats

# What a fit may cost at an effort of 1, in default forests. Boosting may take this share of what the trials
# leave, and the mix gets most of what it does not use.
_BUDGET, _FOR_BOOSTING, _FOR_MIX = 9.0, 0.72, 0.75
# With more rows or groups than this, the few numbers of a calibration cannot flatter its own rows.
_FEW_UNITS, _FOLDS = 1000, 5


def fit_auto(data: Training, problem: Problem, deciding: Deciding) -> Fitted:
    trials = Trials(problem)
    budget = max(_BUDGET * problem.effort * trials.default_forest_cost - trials.cost, 0)
    boosting = None if trials.is_solved else boost(problem, _FOR_BOOSTING * budget)
    mix = trials.finish(_FOR_MIX * (budget - (boosting.spent if boosting else 0)))

    weights = problem.weights * is_scored(mix.values)
    scores = None if boosting is None else boosting.scores
    calibration = _calibrate(problem, mix, scores, weights)
    recipe, share = mix.ingredients, 0.0
    if boosting is not None:
        share = calibration.boosted_share(mix.values[weights > 0], boosting.scores[weights > 0])
        recipe = [part._replace(share=part.share * (1 - share)) for part in recipe]
        recipe.append(
            boosting.ingredient._replace(share=share, trees=boosting.ingredient.trees * (share > 0))
        )
        if not share:
            calibration, scores = calibration._replace(slopes=calibration.slopes[:-1]), None

    values = calibration.apply(mix.values, scores)
    threshold = deciding.tune(values, data, weights) if deciding.tunes else deciding.threshold
    for rows in _folds(problem):
        others = _calibrate(problem, mix, scores, weights * ~rows)
        values[rows] = others.apply(mix.values[rows], None if scores is None else scores[rows])
    out_of_bag = OutOfBagScorer(data.targets, mix.bagging, threshold).of_forest(values, len(mix.forest), True)
    boosted = boosting.boosted if boosting and share else None
    if not problem.classifies:
        errors = data.targets.values - values
        factor = error_shrinkage(problem, boosted, calibration.slopes[1], errors, weights) if boosted else 1.0
        out_of_bag = out_of_bag._replace(errors=keep_errors(factor * np.abs(errors), weights, problem.groups))
    return Fitted(
        forest=mix.forest,
        schema=data.schema,
        classes=data.targets.classes,
        max_features=max(part.max_features for part in recipe if part.trees),
        calibration=calibration,
        threshold=threshold if deciding.tunes else None,
        boosted=boosted,
        calendar=problem.calendar,
        recipe=tuple(sorted(recipe, key=lambda part: (-part.share, part.loss))),
        bagging=mix.bagging if draws_by_weight(mix.bagging) else mix.bagging._replace(weights=None),
        out_of_bag=out_of_bag,
        fingerprint=data.fingerprint(problem.threads),
    )


def _folds(problem: Problem) -> list[NDArray[np.bool_]]:
    """Masks of the rows whose score needs a calibration that has not seen them.

    Folds that kept the classes' shares would still credit the luck of the commonest, so these ignore them.
    """
    units = np.arange(problem.n_rows) if problem.groups is None else problem.groups
    if (count := int(units.max()) + 1) > _FEW_UNITS:
        return []
    folds = _core.Shuffler(int(problem.seeds(0, 2)[1])).tails(count, count, 1)[0][units] % _FOLDS
    return [folds == fold for fold in range(min(count, _FOLDS))]


def _calibrate(problem: Problem, mix: Mix, scores: Floats | None, weights: Floats) -> Calibration:
    if problem.classifies:
        codes, floor = problem.targets.values[:, 0], floor_for(len(mix.forest))
        return calibrate_classes(
            mix.values, scores, codes, weights, problem.judged > 0, floor, problem.threads
        )
    if mix.is_solved:
        return Calibration(np.ones(1), np.zeros(1), None, problem.bounds)
    found = calibrate_numbers(problem.standard(mix.values), scores, problem.truth[:, 0], weights)
    # Back from the problem's unit, in which the boosted scores stay.
    intercepts = problem.centre * (1 - found.slopes[0]) + problem.unit * found.intercepts
    return Calibration(
        found.slopes * [1, problem.unit][: len(found.slopes)], intercepts, None, problem.bounds
    )

"""Runs the stages of an auto fit, and joins their results in one record."""

from __future__ import annotations

import numpy as np

from rforest._data.rows import take_rows
from rforest._model.auto.boosting import boost, error_shrinkage
from rforest._model.auto.mix import Trials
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
_BUDGET, _FOR_BOOSTING, _FOR_MIX = 9.5, 0.72, 0.75
_ENOUGH_ROWS = 2000


def fit_auto(data: Training, problem: Problem, deciding: Deciding) -> Fitted:
    trials = Trials(problem)
    budget = max(_BUDGET * problem.effort * trials.default_forest_cost - trials.cost, 0)
    boosting = boost(problem, _FOR_BOOSTING * budget)
    mix = trials.finish(_FOR_MIX * (budget - (boosting.spent if boosting else 0)))

    weights = problem.weights * is_scored(mix.values)
    scores = None if boosting is None else boosting.scores
    calibration = _calibrate(problem, mix.values, scores, weights, len(mix.forest))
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
    out_of_bag = OutOfBagScorer(data.targets, mix.bagging, threshold).of_forest(values, len(mix.forest), True)
    boosted = boosting.boosted if boosting and share else None
    if not problem.classifies:
        errors, factor = data.targets.values - values, np.ones(1)
        if boosted is not None:
            rows = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // _ENOUGH_ROWS]
            matrix = (
                problem.matrix[rows]
                if isinstance(problem.matrix, np.ndarray)
                else data.schema.encode(take_rows(data.X, rows))
            )
            factor = error_shrinkage(problem, boosted, calibration.slopes[1], errors[rows], rows, matrix)
        out_of_bag = out_of_bag._replace(errors=keep_errors(factor * np.abs(errors), weights))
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


def _calibrate(
    problem: Problem, values: Floats, scores: Floats | None, weights: Floats, n_trees: int
) -> Calibration:
    if problem.classifies:
        codes = problem.targets.values[:, 0]
        return calibrate_classes(values, scores, codes, weights, floor_for(n_trees), problem.threads)
    if not problem.unit:
        return Calibration(np.zeros(1), np.array([problem.centre]), None)
    slopes, intercepts, _ = calibrate_numbers(problem.standard(values), scores, problem.truth[:, 0], weights)
    # Back from the problem's unit, in which the boosted scores stay.
    intercepts = problem.centre * (1 - slopes[0]) + problem.unit * intercepts
    return Calibration(slopes * [1, problem.unit][: len(slopes)], intercepts, None)

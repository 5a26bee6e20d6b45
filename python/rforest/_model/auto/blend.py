"""Runs the stages of an auto fit, and joins their results in one record."""

from __future__ import annotations

import numpy as np

from rforest._model.auto.boosting import boost
from rforest._model.auto.mix import Trials
from rforest._model.auto.problem import Problem
from rforest._model.bagging import draws_by_weight
from rforest._model.calibration import Calibration, calibrate_classes, calibrate_numbers, floor_for
from rforest._model.decision import Deciding
from rforest._model.fitted import Fitted
from rforest._model.intervals import measure_errors
from rforest._model.out_of_bag import OutOfBagScorer, is_scored
from rforest._model.training import Training
from rforest._spec import Floats

# What each stage may cost at an effort of 1, in trees of a default forest.
_BOOSTING, _MIX = 580, 250
BUDGET = _BOOSTING + _MIX + 150  # with the trials


def fit_auto(data: Training, problem: Problem, deciding: Deciding) -> Fitted:
    trials = Trials(problem)
    boosting = boost(problem, _BOOSTING * problem.effort)
    unspent = max(_BOOSTING * problem.effort - (boosting.cost if boosting else 0), 0)
    mix = trials.finish(_MIX * problem.effort + unspent / 2)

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
    if not problem.classifies:
        out_of_bag = out_of_bag._replace(errors=measure_errors(data.targets.values, values, weights))
    return Fitted(
        forest=mix.forest,
        schema=data.schema,
        classes=data.targets.classes,
        max_features=max(part.max_features for part in recipe if part.trees),
        calibration=calibration,
        threshold=threshold if deciding.tunes else None,
        boosted=boosting.boosted if boosting and share else None,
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

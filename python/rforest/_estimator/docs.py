"""The text of each estimator parameter, written once and added to every class that has it."""

from __future__ import annotations

import inspect
import textwrap
from typing import Any

_CRITERIA = {
    "classifier": (
        '{"gini", "entropy", "log_loss"}',
        """How mixed a node's classes are; each split lowers it as far as it can. "log_loss" is "entropy".""",
    ),
    "regressor": (
        '{"squared_error", "absolute_error", "poisson"}',
        """The loss that each split lowers. Leaves predict the mean, or with "absolute_error" the median,
        which outliers move less. "poisson" suits counts and needs y >= 0. "mse", "friedman_mse" and "mae"
        are aliases.""",
    ),
}

_DRAWS_BY_CLASS = (
    'int, float, dict, {"sqrt", "balanced"} or None',
    """How many rows each tree draws: a count, a fraction of the rows, the root of their number, or all.
    "balanced" draws as many of each class as the rarest has, and a dict gives the count for each label.""",
)

_PARAMETERS = {
    "n_estimators": ("int", "The number of trees. More trees never overfit; they only cost time and memory."),
    "splitter": (
        '{"best", "random"}',
        """Whether to try every cut of each drawn feature, or one cut drawn at random.""",
    ),
    "max_depth": ("int or None", "The most splits between the root and a leaf."),
    "min_samples_split": (
        "int or float",
        "The fewest distinct rows that a node needs to be split. A float is a fraction of all rows.",
    ),
    "min_samples_leaf": (
        "int or float",
        """The fewest distinct rows in a leaf. A float is a fraction of all rows. Raising it smooths the
        predictions and shrinks the model.""",
    ),
    "min_weight_fraction_leaf": ("float", "The smallest share of a tree's total weight in a leaf."),
    "max_features": (
        'int, float, {"sqrt", "log2"} or None',
        """How many features each split draws to choose from: a count, a fraction, a function of their
        number, or all. Fewer make trees differ more. "auto" is "sqrt" for classifiers and all for
        regressors.""",
    ),
    "max_leaf_nodes": ("int or None", "The most leaves in a tree, which then makes its best splits first."),
    "min_impurity_decrease": (
        "float",
        "The least decrease in impurity, times the node's share of the weight, for which a node is split.",
    ),
    "bootstrap": (
        "bool",
        """Whether each tree draws its rows with replacement. If not, it sees every row, or `max_samples`
        distinct ones.""",
    ),
    "oob_score": (
        "bool, str or callable",
        """Whether to score each training row with the trees that did not see it, which estimates the test
        score with no held-out set. A scoring name such as "roc_auc", or a function of (y_true, y_pred),
        replaces the measure of `score`. A known metric of probabilities gets those; any other function gets
        classes as positions in `classes_`. A regressor needs it for `predict_interval`.""",
    ),
    "n_jobs": (
        "int or None",
        """Threads for fitting and predicting. None and -1 are all usable cores, -2 is all but one. Results
        never depend on it.""",
    ),
    "random_state": (
        "int, RandomState or None",
        "Seeds every draw of rows, features and cuts. An int makes the same draws as in scikit-learn.",
    ),
    "verbose": ("int", "Above 0, `fit` shows a progress bar."),
    "warm_start": (
        "bool",
        """Whether `fit` keeps the fitted trees and adds more, up to `n_estimators`. On the same data that
        gives the forest of one longer fit.""",
    ),
    "class_weight": (
        'dict, list of dicts, "balanced" or None',
        """A weight for each label (one dict for each output), multiplied with `sample_weight`. "balanced"
        gives every class the same total. Forests also take "balanced_subsample", which does so within each
        tree's rows.""",
    ),
    "ccp_alpha": (
        "float",
        """The price of a leaf: after growth, subtrees that lower impurity by no more than this for each
        leaf they add are pruned. A tree's `cost_complexity_pruning_path` lists the values that matter.""",
    ),
    "max_samples": (
        'int, float, "sqrt" or None',
        "How many rows each tree draws: a count, a fraction of the rows, the root of their number, or all.",
    ),
    "monotonic_cst": (
        "array-like, dict or None",
        """For each feature, 1 if the prediction may only rise with it, -1 if only fall, 0 if free; or a
        dict of these by column name. With two classes it binds the probability of the second. Not for more
        classes or several outputs.""",
    ),
    "sampler": (
        "splitter, list of index arrays or None",
        """Chooses each tree's rows, in place of `n_estimators`, `bootstrap` and `max_samples`. Each training
        set of the splitter grows one tree, and its test set is that tree's out-of-bag set. A list holds
        training sets or (train, test) pairs.""",
    ),
    "voting": (
        '{"soft", "hard"}',
        """Whether to average the trees' probabilities, or give each tree one vote. With "hard",
        `predict_proba` is the share of the votes.""",
    ),
    "calibrate": (
        "bool",
        """Whether to learn from the out-of-bag rows how the trees' votes translate into true probabilities.
        It also undoes the shift from `class_weight` and from draws by class.""",
    ),
    "threshold": (
        "float, str, scorer or None",
        """With two classes, `predict` gives the second where its probability is at least this. A scoring name
        such as "f1", or a scorer, tunes it on the out-of-bag rows. None predicts the more probable class.""",
    ),
    "default_quantiles": (
        'float, list of floats or "mean"',
        "What `predict` gives unless it is asked for `quantiles`, and so what a search scores.",
    ),
    "effort": (
        "float",
        """Trades time for accuracy: the number of trees, and so the time to fit and to predict, is about in
        proportion to it. At 1 a fit takes about as long as ten default forests.""",
    ),
    "categorical_features": (
        'list, "from_dtype" or None',
        """Columns, by position, name or mask, whose numbers are labels without an order. A frame's text and
        categorical columns need no listing, so "from_dtype" is the same as None.""",
    ),
    "low_memory": (
        "bool",
        "Whether to keep only risk scores, and not the rows in each leaf, which the curves need.",
    ),
    "sparse_output": ("bool", "Whether `transform` returns a scipy CSR matrix rather than a dense array."),
}


def describe_parameters(cls: type[Any], estimator_type: str) -> None:
    """Fill the `{parameters}` line of a class's docstring with a numpydoc section for its constructor."""
    if cls.__doc__ is None or "{parameters}" not in cls.__doc__:  # None under python -OO
        return
    lines = ["Parameters", "----------"]
    for parameter in list(inspect.signature(cls.__init__).parameters.values())[1:]:
        name = parameter.name
        kind, text = _CRITERIA[estimator_type] if name == "criterion" else _PARAMETERS[name]
        if (name, estimator_type) == ("max_samples", "classifier"):
            kind, text = _DRAWS_BY_CLASS
        lines.append(f"{name} : {kind}, default={parameter.default!r}")
        lines.append(textwrap.indent(inspect.cleandoc(text), "    "))
    cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("{parameters}", "\n".join(lines))

"""What every tree and forest shares. A decision tree is a forest of one.

`fit` runs four steps, which a search or a cluster can also run apart:
`_prepare` (check the data) -> `_plan` (resolve the parameters) -> `_core.grow` -> `_adopt`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from rforest import _core, _params, metrics
from rforest._input import fit_input
from rforest._notebook import model_card
from rforest._pairing import check_pairing, check_row_order
from rforest._records import Fitted, Plan, Training
from rforest._saving.models import get_state, set_state
from rforest._spec import Bagging, Floats, Indices, Matrix
from rforest._targets import Classes, Targets, encode_labels, encode_numbers
from rforest._threads import thread_count
from rforest._weights import check_sample_weight
from rforest.base import BaseEstimator, parameter_defaults
from rforest.exceptions import NotFittedError
from rforest.metrics._classes import warn_if_none_is_a_class

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._random import RandomState
    from rforest._saving.files import File

T = TypeVar("T")


class _Unfitted:
    """Stands in for `_fitted` until `fit` sets it on the instance."""

    def __get__(self, model: object, owner: type) -> Fitted:
        raise NotFittedError(f"This {owner.__name__} instance is not fitted yet. Call 'fit' before using it.")


class TreeModel(BaseEstimator):
    """An estimator made of trees: its parameters, and after `fit` one `Fitted` record."""

    _rules: ClassVar[_params.Rules]
    _fitted: Fitted = _Unfitted()  # type: ignore[assignment]

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_weight_fraction_leaf: float
    max_features: int | float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Any
    random_state: RandomState
    # What a model does if it has no such parameter.
    class_weight: Any = None
    n_jobs: int | None = None
    voting: str = "soft"

    def _check_params(self) -> None:
        cls = type(self)
        defaults = parameter_defaults(cls)
        # Every attribute, since a subclass may set parameters that its own constructor does not list.
        for name, value in self.__dict__.items():
            if name not in defaults or value is not defaults[name]:
                _params.check_param(cls, name, value)

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Training:
        check_pairing(X, y, sample_weight, groups)
        warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        earlier = self._fitted.schema if warm else None
        matrix, schema = fit_input(X, self.categorical_features, sample_weight, earlier)
        n_rows = matrix.shape[0]
        targets = self._encode_targets(y, n_rows)
        return Training(matrix, schema, targets, check_sample_weight(sample_weight, n_rows), groups, X)

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        raise NotImplementedError

    def _plan(self, data: Training) -> Plan:
        """Needs checked parameters, and does not read `data.matrix`."""
        return Plan(
            data.targets, _params.resolve_settings(self, data.schema, data.targets), self._bagging(data)
        )

    def _bagging(self, data: Training) -> Bagging:
        raise NotImplementedError

    def _grow(
        self, data: Training, plan: Plan, progress: Callable[[int], object] | None = None
    ) -> _core.Forest:
        threads = thread_count(self.n_jobs)
        table = _core.Table(data.matrix, data.schema.categorical, threads)
        return _core.grow([plan.task(table)], threads, progress)[0][0]

    def _adopt(self, data: Training, plan: Plan, forest: _core.Forest) -> Self:
        """Become the fitted model of `forest`, which was grown to `plan`."""
        self._fitted = self._record(data, plan, forest)
        return self

    def _record(self, data: Training, plan: Plan, forest: _core.Forest) -> Fitted:
        values, classes = plan.targets
        return Fitted(forest, data.schema, classes, values.shape[1], plan.settings.max_features)

    def _ask(self, question: Callable[..., T], X: Any, *options: Any) -> T:
        """Call `question(forest, matrix, threads, *options)` on the user's X."""
        fitted = self._fitted
        return question(fitted.forest, fitted.schema.encode(X), thread_count(self.n_jobs), *options)

    def _view(self, name: str, build: Callable[[Fitted], T]) -> T:
        """An attribute that is built from the fitted record on first use."""
        fitted = self._fitted
        if name not in fitted.views:
            fitted.views[name] = build(fitted)
        view: T = fitted.views[name]
        return view

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen by `fit`."""
        return self._fitted.schema.n_features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The column names seen by `fit`, if they were all strings."""
        names = self._fitted.schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError(
                "feature_names_in_ needs a model fitted on a frame whose columns have string names."
            )
        return np.array(names, dtype=object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """For each column, whether it holds labels, ordered or not. None if no column does."""
        mask = np.zeros(self.n_features_in_, bool)
        mask[[feature for feature, column in self._fitted.schema.special.items() if column.labels]] = True
        return mask if mask.any() else None

    @property
    def n_outputs_(self) -> int:
        """The number of columns of `y`."""
        return self._fitted.n_outputs

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total decrease in impurity.

        It is measured on the training rows, so it flatters columns with many distinct values.
        `rforest.inspection.oob_permutation_importance` does not.
        """
        return self._fitted.forest.importances()

    def to_sklearn(self) -> Any:
        """The same fitted model as a real scikit-learn estimator, for tools such as shap and skl2onnx.

        Raises ValueError, with the reason, if scikit-learn could not make the same predictions. Warns if a
        few splits part values that happen to meet in float32, to which scikit-learn rounds its input.
        """
        from rforest._sklearn.export import to_sklearn

        return to_sklearn(self)

    def save(self, file: File) -> None:
        """Write the fitted model to a path, or to a file that is open for bytes. `rforest.load` reads it.

        A path is replaced in one step, so a failure leaves the earlier file whole.
        """
        from rforest._saving.files import save

        save(self, file)

    def __getstate__(self) -> dict[str, Any]:
        return get_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        set_state(self, state)

    def _repr_html_(self) -> str:
        params = self.get_params(deep=False)
        return model_card(type(self).__name__, params, self._changed_params(), self.__dict__.get("_fitted"))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The tags as scikit-learn reads them up to 1.5."""
        multilabel = self._estimator_type == "classifier"
        return {"allow_nan": True, "multioutput": True, "multilabel": multilabel}


class Classifier(TreeModel):
    _estimator_type = "classifier"
    _rules = _params.CLASSIFIER_RULES

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        return encode_labels(y, n_rows)

    @property
    def _classes(self) -> Classes:
        classes = self._fitted.classes
        assert classes is not None
        return classes

    @property
    def _votes_hard(self) -> bool:
        # The vote can be changed after `fit`, so it is checked where it is used.
        if self.voting == "soft":
            return False
        _params.check_param(type(self), "voting", self.voting)
        return True

    @property
    def classes_(self) -> Any:
        """The sorted labels, which name the columns of `predict_proba`; a list for several outputs."""
        classes = self._classes
        return classes[0] if len(classes) == 1 else list(classes)

    @property
    def n_classes_(self) -> Any:
        """The number of classes; a list for several outputs."""
        counts = [len(labels) for labels in self._classes]
        return counts[0] if len(counts) == 1 else counts

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row; a tie goes to the first in `classes_`."""
        return Targets(self._ask(_core.Forest.predict_classes, X, self._votes_hard), self._classes).decode()

    def predict_proba(self, X: Any) -> Any:
        """Rows x classes: the probability of each label in `classes_`; a list for several outputs."""
        values = self._ask(_core.Forest.predict, X, self._votes_hard)
        return values if self._fitted.n_outputs == 1 else split_outputs(values, self._classes)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`: -inf where a probability is zero."""
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(output) for output in proba] if isinstance(proba, list) else np.log(proba)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows whose labels are all predicted right."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        accuracy = metrics.accuracy_score(y, self.predict(X), sample_weight=sample_weight)
        if accuracy == 0:
            warn_if_none_is_a_class(y, self.classes_)
        return accuracy


class Regressor(TreeModel):
    _estimator_type = "regressor"
    _rules = _params.REGRESSOR_RULES

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        return encode_numbers(y, n_rows)

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row; rows x outputs for several outputs."""
        values = self._ask(_core.Forest.predict, X)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for perfect predictions, 0 for always predicting the mean of `y`."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        return float(metrics.r2_score(y, self.predict(X), sample_weight=sample_weight))


def node_indicator(forest: _core.Forest, X: Matrix, threads: int) -> tuple[Any, Indices]:
    """The nodes that each row passes, as a scipy CSR matrix, and where each tree's nodes start and end."""
    from scipy.sparse import csr_matrix

    indptr, nodes, starts = forest.decision_path(X, threads)
    ones = np.ones(len(nodes), dtype=np.intp)
    return csr_matrix((ones, nodes, indptr), shape=(len(indptr) - 1, starts[-1])), starts


def split_outputs(values: Floats, classes: Classes) -> list[Floats]:
    """The core lists the classes of all outputs side by side; this is one array for each output."""
    return np.split(values, np.cumsum([len(labels) for labels in classes[:-1]], dtype=np.intp), axis=1)


def stack_outputs(values: Floats, classes: Classes | None) -> Floats:
    """The core's values as rows x outputs x classes, padded with zeros, as scikit-learn stores them."""
    if classes is None:
        return values[:, :, None]
    if len(classes) == 1:
        return values[:, None, :]
    stacked = np.zeros((len(values), len(classes), max(map(len, classes))))
    for output, part in enumerate(split_outputs(values, classes)):
        stacked[:, output, : part.shape[1]] = part
    return stacked

"""What every tree and forest shares. A decision tree is a forest of one.

`fit` runs five steps, which a search or a cluster can also run apart:
`_prepare` (check the data) -> `_plan` (resolve the parameters) -> `Plan.grow` -> `_record` -> `_adopt`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.pairing import check_pairing
from rforest._data.table import fit_input
from rforest._data.targets import Targets
from rforest._data.weights import check_sample_weight
from rforest._display.notebook import model_card
from rforest._estimator.docs import describe_parameters
from rforest._estimator.saving import Savable
from rforest._format.values import BUILTIN
from rforest._model import params
from rforest._model.decision import Deciding
from rforest._model.fitted import Fitted
from rforest._model.threads import thread_count
from rforest._model.training import Plan, Training
from rforest._spec import Bagging, Floats
from rforest.base import parameter_defaults

if TYPE_CHECKING:
    from onnx import ModelProto

    from rforest._model.seeds import RandomState

T = TypeVar("T")
Model = TypeVar("Model", bound="type[TreeModel]")

# Attributes that are built from a record on first use, such as `tree_`.
_VIEWS: WeakKeyDictionary[Fitted, dict[str, Any]] = WeakKeyDictionary()


class TreeModel(Savable[Fitted]):
    """An estimator made of trees: its parameters, and after `fit` one `Fitted` record."""

    _rules: ClassVar[params.Rules]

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
    calibrate: bool = False
    threshold: Any = None

    def _check_params(self) -> None:
        defaults = parameter_defaults(type(self))
        # Every attribute, since a subclass may set parameters that its own constructor does not list.
        for name, value in self.__dict__.items():
            if name not in defaults or value is not defaults[name]:
                self._check_param(name, value)

    def _check_param(self, name: str, value: Any) -> None:
        params.check_param(self._rules, type(self), name, value)

    @property
    def _votes_hard(self) -> bool:
        # The vote can be changed after `fit`, so it is checked where it is used.
        if self.voting == "soft":
            return False
        self._check_param("voting", self.voting)
        return True

    @property
    def _deciding(self) -> Deciding:
        return Deciding(bool(self.calibrate), self.threshold)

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
            data.targets, params.resolve_settings(self, data.schema, data.targets), self._bagging(data)
        )

    def _bagging(self, data: Training) -> Bagging:
        raise NotImplementedError

    def _record(self, data: Training, plan: Plan, forest: _core.Forest) -> Fitted:
        """What to keep of `forest`, which was grown to `plan`."""
        classes, max_features = plan.targets.classes, plan.settings.max_features
        return Fitted(forest=forest, schema=data.schema, classes=classes, max_features=max_features)

    def _ask(self, question: Callable[..., T], X: Any, *options: Any) -> T:
        """Call `question(forest, matrix, threads, *options)` on the user's X."""
        fitted = self._fitted
        return question(fitted.forest, fitted.encode(X), thread_count(self.n_jobs), *options)

    def _answer(self, X: Any) -> Floats:
        """Rows x value: probabilities or numbers."""
        fitted = self._fitted
        return fitted.predict(fitted.encode(X), thread_count(self.n_jobs), self._votes_hard)

    def _view(self, name: str, build: Callable[[Fitted], T]) -> T:
        """An attribute that is built from the fitted record on first use."""
        views = _VIEWS.setdefault(fitted := self._fitted, {})
        if name not in views:
            views[name] = build(fitted)
        view: T = views[name]
        return view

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
        return self._fitted.importances()

    def to_sklearn(self) -> Any:
        """The same fitted model as a real scikit-learn estimator, for tools such as shap and treelite.

        Raises ValueError, with the reason, if scikit-learn could not make the same predictions. Warns if a
        few splits part values that happen to meet in float32, to which scikit-learn rounds its input.
        """
        from rforest._convert.export import to_sklearn

        return to_sklearn(self, self._fitted)

    def to_onnx(self) -> ModelProto:
        """The fitted model in ONNX, with the reading of its columns. Needs the `onnx` package.

        It takes what `onnx_inputs` gives. It returns the label and then the probabilities; or the value; or
        an isolation forest's label and then its `score_samples`. Raises ValueError, with the reason, if ONNX
        could not make the same predictions or hold the model.
        """
        from rforest._onnx.export import to_onnx

        fitted, _, hard = predictor_of(self)
        name = type(self).__name__
        if self._estimator_type == "transformer":
            raise ValueError(f"{name} makes no predictions, so it has no ONNX form.")
        scores = ("score_samples", "decision_function") if fitted.isolation else ("predict_proba",)
        if method := own_method(self, "predict", *scores):
            raise ValueError(f"{name} has its own {method}, which ONNX cannot follow.")
        require_mean(self, "export")
        return to_onnx(name, fitted, hard, getattr(self, "threshold_", None))

    def onnx_inputs(self, X: Any) -> dict[str, NDArray[Any]]:
        """The arrays to feed the model of `to_onnx`, by name, for any X that `predict` takes."""
        from rforest._onnx.inputs import Inputs

        return self._view("onnx_inputs", lambda fitted: Inputs(fitted.schema)).feed(X)

    def _repr_html_(self) -> str:
        name, fitted = type(self).__name__, vars(self).get("_fitted")
        return model_card(name, self.get_params(deep=False), self._changed_params(), fitted)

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


class Predictor(NamedTuple):
    """A fitted record, and the parameters that apply when it answers."""

    fitted: Fitted
    threads: int
    votes_hard: bool


def predictor_of(model: TreeModel) -> Predictor:
    """All that code outside the estimators may know of a model. Raises NotFittedError before `fit`."""
    model._fitted.check_voting(model._votes_hard)
    return Predictor(model._fitted, thread_count(model.n_jobs), model._votes_hard)


def is_ordinary(model: object) -> bool:
    """Whether a model is just its trees. A subclass may have its own ways, so it must say so itself."""
    return bool(vars(type(model)).get("_is_ordinary")) and not own_method(model, "predict", "predict_proba")


def own_method(model: object, *names: str) -> str | None:
    """The first of these methods that a subclass has overridden, so that the trees may answer otherwise."""
    for name in names:
        owner = next((vars(cls) for cls in type(model).__mro__ if name in vars(cls)), None)
        if owner is not None and not owner.get("_answers_as_its_trees"):
            return name
    return None


def require_mean(model: object, purpose: str) -> None:
    """The trees hold means, so they do not describe a model that predicts quantiles."""
    if not isinstance(quantiles := getattr(model, "default_quantiles", "mean"), str):
        raise ValueError(
            f"The trees give the mean, but the model predicts default_quantiles={quantiles!r}. To {purpose} "
            'the mean, call set_params(default_quantiles="mean"), which needs no new fit.'
        )


def builtin(cls: Model) -> Model:
    """Makes an estimator one of rforest's own: files can name it, and its docstring lists its parameters."""
    BUILTIN[cls.__name__] = cls
    describe_parameters(cls, str(cls._estimator_type))
    return cls

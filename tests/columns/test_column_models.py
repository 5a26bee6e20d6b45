"""What Boruta and ForestImputer share: scikit-learn's protocol, files and pickles, threads and Ctrl-C."""

import io
import json
import pickle
import pickletools
import random
import runpy
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import rforest
from rforest import Boruta, ExtraTreesClassifier, ForestImputer, RandomForestClassifier
from rforest._format import container
from rforest.exceptions import InvalidParameterError, NotFittedError

RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=200)
FRAME = pd.DataFrame(
    {
        "size": SIZE,
        "noise": RNG.normal(size=200),
        "wood": np.where(SIZE + RNG.normal(size=200) / 3 > 0, "oak", "elm"),
        "when": pd.to_datetime(np.rint(SIZE * 50) + 20_000, unit="D", utc=True),
    }
)
FRAME = FRAME.mask(RNG.random(FRAME.shape) < 0.1).set_axis(np.arange(200) * 2)
Y = SIZE > 0
MODELS = [
    Boruta(n_estimators=20, max_iter=12, random_state=0),
    Boruta(ExtraTreesClassifier(20, max_depth=4), max_iter=12, random_state=0),
    ForestImputer(8, random_state=0),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Estimator .* does not inherit from")
    every_check = estimator_checks.parametrize_with_checks([MODELS[0], MODELS[2]])


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore")
@every_check
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_global_set_output_transform_polars,
    ],
)
def test_names_and_frames_of_the_output(model, check):
    # These checks have a y of noise, and need a column to be left.
    options = {"max_iter": 2, "keep_tentative": True} if isinstance(model, Boruta) else {}
    check(type(model).__name__, clone(model).set_params(**options))


@every_model
def test_set_output_converts_any_table(model):
    model = clone(model).fit(FRAME, Y)
    expected = pl.from_pandas(model.transform(FRAME))
    for X in FRAME, pl.from_pandas(FRAME), pa.Table.from_pandas(FRAME):
        assert clone(model).set_output(transform="polars").fit(FRAME, Y).transform(X).equals(expected)
    row = model.set_output(transform="pandas").transform(FRAME.iloc[0].to_dict())
    assert list(row) == expected.columns and len(row) == 1


def test_a_pipeline_passes_raw_frames_along():
    steps = ForestImputer(8, random_state=0), clone(MODELS[0]), RandomForestClassifier(10, random_state=0)
    pipeline = make_pipeline(*steps).fit(FRAME, Y)
    assert pipeline[:-1].get_feature_names_out().tolist() == ["size", "wood", "when"]
    assert pipeline[-1].feature_names_in_.tolist() == ["size", "wood", "when"]
    assert pipeline.score(FRAME.iloc[:, ::-1].assign(extra=1), Y) > 0.95


@every_model
def test_files_and_pickles_bring_back_the_same_model(model):
    model = clone(model).fit(FRAME, Y)
    for twin in rforest.load(io.BytesIO(saved(model))), pickle.loads(pickle.dumps(model)):
        assert repr(twin) == repr(model) and saved(twin) == saved(model)
        assert_frame_equal(twin.transform(FRAME), model.transform(FRAME), check_exact=True)


@every_model
def test_a_pickle_names_only_the_lasting_function(model):
    for state in model, clone(model).fit(FRAME, Y):
        names = {
            name for code, name, _ in pickletools.genops(pickle.dumps(state, 2)) if code.name == "GLOBAL"
        }
        assert {name for name in names if "rforest" in name} == {"rforest _blank"}


@every_model
def test_an_unfitted_model_says_so(model):
    for use in lambda: model.transform(FRAME), lambda: saved(model), model.get_feature_names_out:
        with pytest.raises(NotFittedError):
            use()


def test_a_record_of_the_wrong_estimator_is_refused():
    models = [clone(model).fit(FRAME, Y) for model in (MODELS[0], MODELS[2], RandomForestClassifier(2))]
    for model in models:
        sections = container.unpack(saved(model))
        for name in {type(other).__name__ for other in models} - {type(model).__name__}:
            description = json.loads(sections.description) | {"estimator": name, "parameters": {}}
            data = container.pack(sections._replace(description=json.dumps(description).encode()))
            with pytest.raises(ValueError, match="Cannot load"):
                rforest.load(io.BytesIO(data))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_mutated_files_are_refused_or_usable(model, cases=300):
    damage = runpy.run_path(str(Path(__file__).parents[1] / "saving" / "test_damage.py"))
    sections, rng, loaded = container.unpack(saved(clone(model).fit(FRAME, Y))), random.Random(0), 0

    def change(description):
        owner, key = rng.choice(
            list(damage["places"](description[rng.choice(["learned", "learned", "schema"])]))
        )
        owner[key] = rng.choice(damage["ODD"])

    for _ in range(cases):
        with suppress(ValueError):
            twin = damage["load"](damage["changed"](sections, change))
            loaded += 1
            twin.transform(FRAME.iloc[:30])
            getattr(twin, "ranking_", None)
    assert 0 < loaded < cases / 2


@every_model
def test_threads_change_no_bit(model):
    X = pd.concat([FRAME] * 8).assign(noise=np.random.default_rng(0).random(1600))
    fits = [clone(model).set_params(n_jobs=n_jobs).fit(X, np.tile(Y, 8)) for n_jobs in (1, 3)]
    assert_frame_equal(*(fit.transform(X) for fit in fits), check_exact=True)
    assert len({saved(fit.set_params(n_jobs=None)) for fit in fits}) == 1


@pytest.mark.parametrize("kind", [Boruta, ForestImputer])
def test_every_parameter_is_checked(kind):
    for name in kind().get_params():
        with pytest.raises(InvalidParameterError, match=f"'{name}' parameter of {kind.__name__}"):
            kind(**{name: "no such word"}).fit(FRAME, Y)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX signals")
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model(run_script):
    code = """
        import os, signal, threading
        import numpy as np
        import rforest

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((50_000, 8))
        X[X < 0.1] = np.nan
        for kind in rforest.Boruta, rforest.ForestImputer:
            model = kind(n_estimators=2).fit(X[:20, :3], np.arange(20) % 2).set_params(n_estimators=100_000)
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                model.fit(X, np.arange(len(X)) % 2)
            except KeyboardInterrupt:
                print(model.n_features_in_)
    """
    assert run_script(code).split() == ["3", "3"]

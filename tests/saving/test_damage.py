"""Files that are wrong under a right checksum. Run it with a number of seconds to fuzz for that long."""

import io
import json
import random
import runpy
import struct
import sys
import time
import traceback
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import rforest
from rforest._format import container

HERE = Path(__file__).parent
MAKER = runpy.run_path(str(HERE / "format2" / "make.py"))
X, MODELS = MAKER["frame"](), MAKER["models"]()
MORE = runpy.run_path(str(HERE / "format2" / "make_more.py"))
ODD = [None, True, -1, 0, 1, 2, 7, 2**31, 2**64, 10**400, 0.5, float("nan"), "", "text", "given", "ordered"]
ODD += ["<f8", "<u4", "<U0", "f8,(", [], {}, [[]], [0, 0], ["list"], ["dict"], ["array", "<f8", [2, 2], 0]]


def sections_of(name):
    return container.unpack((HERE / f"{name}.rforest").read_bytes())


def load(sections):
    return rforest.load(io.BytesIO(container.pack(sections)))


def changed(sections, change):
    description = json.loads(sections.description)
    change(description)
    return sections._replace(description=json.dumps(description).encode())


@pytest.mark.parametrize("folder", ["format1", "format2"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("classifier", lambda d: d.update(novel=1)),
        ("classifier", lambda d: d["schema"].update(novel=1)),
        ("classifier", lambda d: d["schema"]["columns"][0].update(novel=1)),
        ("classifier", lambda d: d["fitted"].update(novel=1)),
        ("classifier", lambda d: d["fitted"]["bagging"].append(["novel", 1])),
        ("classifier", lambda d: d["fitted"]["out_of_bag"].append(["novel", 1])),
        ("quantiles", lambda d: d["fitted"]["leaf_targets"].append(["novel", 1])),
    ],
)
def test_unknown_keys_are_refused(folder, name, change):
    with pytest.raises(ValueError, match=r"unknown key 'novel'\. A newer rforest"):
        load(changed(sections_of(f"{folder}/{name}"), change))


@pytest.mark.parametrize(
    ("folder", "change", "message"),
    [
        ("format1", lambda d: d["schema"]["columns"][0].update(other=1), "unknown key 'other'"),
        ("format2", lambda d: d["schema"]["columns"][0].pop("other"), "lacks 'other'"),
        ("format2", lambda d: d["schema"]["columns"][0].update(kind="novel"), "unknown kind"),
        ("format2", lambda d: d["schema"]["columns"][1].update(holds=[]), "do not fit"),
        ("format2", lambda d: d["schema"]["columns"][0].update(edges=[0, 2**64, 1]), "do not fit"),
        ("format2", lambda d: d["fitted"].update(classes=["array", "f8,(", [1], 0]), "unknown value"),
        ("format2", lambda d: d["fitted"].update(classes=["array", "<U1", [3], 48]), "other than characters"),
        ("format2", lambda d: d["fitted"]["bagging"].pop(), "lacks 'test'"),
        ("format1", lambda d: d["fitted"].update(n_outputs=2), "do not match its n_outputs"),
        ("format2", lambda d: d["fitted"].update(n_outputs=2), "do not match its n_outputs"),
    ],
)
def test_each_format_has_its_own_keys_and_they_must_fit(folder, change, message):
    with pytest.raises(ValueError, match=message):
        load(changed(sections_of(f"{folder}/classifier"), change))


@pytest.mark.parametrize(
    ("key", "shape"),
    [
        ("targets", [2, 60]),
        ("targets", [1, 119]),
        ("starts", [5]),
        ("ranks", [1, 3, 120]),
        ("cumulative", [1]),
    ],
)
def test_leaf_arrays_of_the_wrong_shape_are_refused(key, shape):
    def change(description):
        dict(description["fitted"]["leaf_targets"][1:])[key][2:] = shape, 0

    with pytest.raises(ValueError, match="do not match its leaf_targets"):
        load(changed(sections_of("format2/quantiles"), change))


def test_a_time_that_no_zone_reaches_is_refused():
    sections = sections_of("format2/timestamps")
    with pytest.raises(ValueError, match="damaged"):
        load(sections._replace(arrays=struct.pack("<q", 2**62) + sections.arrays[8:]))


def places(value):
    """Each container within a description, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutated(sections, rng):
    def change(description):
        found = list(
            places(
                description[
                    rng.choice(["parameters", "schema", "fitted" if "fitted" in description else "learned"])
                ]
            )
        )
        (owner, key), (other, its_key) = rng.choices(
            [*found, *((description, key) for key in description)], k=2
        )
        if rng.random() < 0.15:
            del owner[key]
        else:
            owner[key] = json.loads(json.dumps(rng.choice([other[its_key], *rng.choices(ODD, k=3)])))

    if rng.random() < 0.6:
        return changed(sections, change)
    name = rng.choice(["description", "arrays", "trees", "trees"])
    data = bytearray(getattr(sections, name))
    for _ in range(rng.choice([1, 1, 3])):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 1, 1, 2])] = [rng.choice([0, 1, 127, 255, rng.randrange(256)])]
    if name == "trees":
        data[-4:] = struct.pack("<I", zlib.crc32(data[:-4]))
    return sections._replace(**{name: bytes(data)})


def attempt(seed, names=tuple(MODELS)):
    """Raises anything but ValueError."""
    rng = random.Random(seed)
    name = rng.choice(names)
    sections = mutated(sections_of(f"format2/{name}"), rng)
    try:
        model = load(sections)
    except ValueError:
        return "refused"
    uses = [
        lambda: model.predict(X.iloc[seed % len(X)]),
        lambda: model.predict(X.assign(town="unseen")),
        lambda: (model.feature_importances_, getattr(model, "oob_decision_function_", None)),
        lambda: rforest.tree.export_text(getattr(model, "estimators_", [model])[0]),
        lambda: (
            hasattr(model, "estimators_samples_")
            and MAKER["FORMAT_1"]["row_answers"](model, X, MODELS[name][1])
        ),
        lambda: model.save(io.BytesIO()),
    ]
    if name not in MODELS:
        uses = [lambda: MORE["answers"](name, model), uses[-1]]
    for use in uses:
        with suppress(ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            use()
    return "loaded"


def test_mutated_files_are_refused_or_usable():
    assert set(map(attempt, range(300))) == {"refused", "loaded"}
    assert {attempt(seed, list(MORE["models"]())) for seed in range(300)} == {"refused", "loaded"}


if __name__ == "__main__":
    outcomes, end = Counter(), time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        seed = random.getrandbits(32)
        try:
            outcomes[attempt(seed, [*MODELS, *MORE["models"]()])] += 1
        except Exception as error:
            print(seed, f"{error!r:.120}", *traceback.extract_tb(error.__traceback__)[-2:], flush=True)
            outcomes["faults"] += 1
    print(outcomes)

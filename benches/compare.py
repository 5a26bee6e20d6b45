"""Measures rforest beside its peers, and prints Markdown tables.

    python benches/compare.py --data FOLDER                  the default suite
    python benches/compare.py options shapes --cases entropy "1 tree"
    python benches/compare.py all --data FOLDER --out results.json

Each library runs each case in a fresh process, with the same threads. Imports and a small warm-up are not
timed, and a time is the best of its repeats. With --out, results add to those in the file, so that
`--libraries rforest` measures rforest again beside the peers' earlier figures.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import json
import multiprocessing
import os
import pickle
import platform
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import joblib.externals.loky
import report
import tables
from libraries import LIBRARIES, Unsupported
from measure import Figures, Setting
from suites import SUITES, Case

from rforest import _core

# Children are forked from a process that has imported the libraries and never used them.
PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"all, or some of: {', '.join(SUITES)}")
    add("--data", type=Path, help="a folder of parquet files, each with its label in the column 'target'")
    add("--cases", nargs="+", default=[""], metavar="TEXT", help="only cases whose name has one of these")
    add("--skip", nargs="+", default=[], metavar="TEXT", help="no case whose name has one of these")
    add("--libraries", nargs="+", choices=LIBRARIES, default=[name for name in LIBRARIES if name != "ydf"])
    add("--trees", type=int, help="in place of each case's own number")
    add("--threads", type=int, default=_core.usable_cores())
    add("--repeats", type=int, default=5, help="at most; slow calls run fewer times")
    add("--instruction-set", choices=_core.instruction_sets(), help="for rforest; by default the best")
    add("--scale", type=float, default=1.0, help="the share of each table's rows to use")
    add("--out", type=Path, help="a JSON file to add to; the tables of all it holds go beside it, as .md")
    add("--list", action="store_true", help="name the cases and stop")
    arguments = parser.parse_args()
    arguments.suites = list(SUITES) if arguments.suites == ["all"] else arguments.suites or ["default"]
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data {arguments.data} is not a folder")
    return arguments


def run_job(job: Callable[..., Figures], path: Path, setting: Setting, instruction_set: str | None) -> Any:
    warnings.simplefilter("ignore")
    _core.force(instruction_set)
    with path.open("rb") as file:
        data = pickle.load(file)
    try:
        return job(data, setting)
    except Unsupported as reason:
        return {"note": str(reason)}
    finally:
        joblib.externals.loky.get_reusable_executor().shutdown()  # else its workers outlive this process


def run_case(case: Case, libraries: list[str], arguments: argparse.Namespace) -> report.Row:
    data = tables.split(case.table(), arguments.scale)
    data = case.arrange(data) if case.arrange else data
    trees, threads = arguments.trees or case.trees, case.threads or arguments.threads
    row: report.Row = {"shape": list(data.X.shape), "trees": trees, "threads": threads, "versus": case.versus}
    row["libraries"] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data"
        with path.open("wb") as file:
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
        del data
        for library in libraries:
            setting = Setting(library, trees, threads, arguments.repeats)
            with ProcessPoolExecutor(1, PROCESSES) as process:
                try:
                    found = process.submit(
                        run_job, case.job, path, setting, arguments.instruction_set
                    ).result()
                except Exception as error:
                    # One failure must not cost the rest of a long run. The exit status reports it.
                    print(f"  {library}: {error!r}", file=sys.stderr)
                    found = {"note": "crashed" if isinstance(error, BrokenProcessPool) else "failed"}
            row["libraries"][library] = found
            shown = (
                value if name == "note" else f"{name} {report.show(name, value)}"
                for name, value in found.items()
            )
            print(f"  {library}: {', '.join(shown)}", file=sys.stderr)
    return row


def describe_machine(libraries: list[str], arguments: argparse.Namespace) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    peers = [LIBRARIES[library][1] for library in libraries if library != "rforest"]
    return {
        "CPU": models[0] if models else platform.machine(),
        "threads": arguments.threads,
        "instruction set": arguments.instruction_set or _core.instruction_sets()[0],
        "Python": platform.python_version(),
        "rforest": _core.__version__,
        **{package: importlib.metadata.version(package) for package in peers},
    }


def record(results: dict[str, Any], row: report.Row) -> None:
    """Replaces the earlier row of this case, but keeps its other libraries if they did the same work."""
    for index, earlier in enumerate(results["rows"]):
        if (earlier["suite"], earlier["case"]) == (row["suite"], row["case"]):
            if all(earlier[key] == row[key] for key in ("shape", "trees", "threads")):
                row["libraries"] = earlier["libraries"] | row["libraries"]
            results["rows"][index] = row
            return
    results["rows"].append(row)


def main() -> int:
    arguments = parse_arguments()
    cases = [
        (suite, case)
        for suite in arguments.suites
        for case in SUITES[suite](arguments.data)
        if any(text in case.name for text in arguments.cases)
        and not any(text in case.name for text in arguments.skip)
    ]
    if arguments.list:
        print("\n".join(f"{suite}: {case.name}" for suite, case in cases))
        return 0
    wanted = [name for name in arguments.libraries if any(name in case.libraries for _, case in cases)]
    installed = [name for name in wanted if importlib.util.find_spec(LIBRARIES[name][0].partition(".")[0])]
    if absent := [LIBRARIES[name][1] for name in wanted if name not in installed]:
        print(f"Not installed, and left out: {', '.join(absent)}", file=sys.stderr)
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    PROCESSES.set_forkserver_preload(
        ["pandas", *(LIBRARIES[name][0] for name in installed if name in ("rforest", "sklearn", "intel"))]
    )

    out, rows = arguments.out, []
    results = json.loads(out.read_text()) if out and out.exists() else {"machine": {}, "rows": []}
    results["machine"] |= describe_machine(installed, arguments)
    machine = ", ".join(f"{name} {value}" for name, value in results["machine"].items())
    for suite, case in cases:
        if not (libraries := [name for name in case.libraries if name in installed]):
            continue
        print(f"{suite}: {case.name}", file=sys.stderr)
        try:
            rows.append({"suite": suite, "case": case.name} | run_case(case, libraries, arguments))
        except FileNotFoundError as error:
            print(f"  left out: {error}", file=sys.stderr)
            continue
        record(results, rows[-1])
        if out:
            out.write_text(json.dumps(results, indent=1))
            out.with_suffix(".md").write_text(
                f"{machine}\n\n{report.markdown(results['rows'])}", encoding="utf-8"
            )
    print(f"{machine}\n\n{report.markdown(rows)}")
    return any(
        found.get("note") in ("failed", "crashed") for row in rows for found in row["libraries"].values()
    )


if __name__ == "__main__":
    sys.exit(main())

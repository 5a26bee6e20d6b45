"""A survival forest's curves. Each is worked out when it is read, so that rows x times are never held."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.outcomes import Timeline
from rforest._display.plotting import BLUE, axes_for, literal_style
from rforest._display.text import printable
from rforest._spec import Compressed, Floats, Matrix

# With more curves than the colours in matplotlib's cycle, all get one colour.
_MOST_COLOURS = 10


class CurveReader:
    """Reads one kind of curve from the rows that a forest keeps in its leaves."""

    def __init__(self, leaf_rows: _core.LeafRows, timeline: Timeline, is_hazard: bool) -> None:
        self._leaf_rows, self.timeline, self.is_hazard = leaf_rows, timeline, is_hazard
        # The core names a time by the number of event times after it. The first entry is for earlier times.
        passed = np.concatenate([[0], timeline.is_event.cumsum()])
        self._later = (passed[-1] - passed).astype(np.uint32)

    def everywhere(self, matrix: Matrix, threads: int) -> Floats:
        """Rows x the training times."""
        return self._leaf_rows.curves(matrix, threads, self._later[1:], self.is_hazard)

    def at(self, matrix: Matrix, threads: int, times: Any) -> Floats:
        """Rows x `times`, in their order; for a single time, a value for each row."""
        wanted = self.timeline.read(times, "times")
        rising, places = np.unique(wanted, return_inverse=True)
        later = self._later[self.timeline.times.searchsorted(rising, "right")]
        found = self._leaf_rows.curves(matrix, threads, later, self.is_hazard)
        return found if np.array_equal(rising, wanted) else found[:, places.reshape(wanted.shape)]

    def lazily(self, matrix: Matrix) -> Curves:
        rows = _LazyRows(self, matrix)
        functions = (StepFunction(self.timeline, self.is_hazard, rows, row) for row in range(matrix.shape[0]))
        return np.fromiter(functions, object, matrix.shape[0]).view(Curves)


class _LazyRows:
    """Stands for rows x times. It keeps the row read last, since a curve is often called time by time."""

    def __init__(self, reader: CurveReader, matrix: Matrix) -> None:
        # Copies, since the matrix may be the caller's own array.
        if isinstance(matrix, Compressed):
            matrix = Compressed(matrix.data.copy(), matrix.indices.copy(), matrix.indptr.copy(), matrix.shape)
        else:
            matrix = matrix.copy()
        self._reader, self._matrix = reader, matrix
        self._last: tuple[int, Floats] = -1, np.empty(0)

    def __getitem__(self, row: int) -> Floats:
        held, values = self._last
        if held != row:
            values = self._reader.everywhere(_one_row(self._matrix, row), 1)[0]
            values.flags.writeable = False  # an edit would be lost
            self._last = row, values
        return values


def _one_row(matrix: Matrix, row: int) -> Matrix:
    if not isinstance(matrix, Compressed):
        return matrix[row : row + 1]
    ends = matrix.indptr[row : row + 2]
    cells = slice(*ends)
    return Compressed(matrix.data[cells], matrix.indices[cells], ends - ends[0], (1, matrix.shape[1]))


class StepFunction:
    """One row's curve: it is `y[i]` from time `x[i]` until the next. Call it with a time, or a list of them.

    Before the first time, survival is 1 and the hazard 0. After the last, the curve is unknown, and a call
    raises ValueError.
    """

    __slots__ = "_is_hazard", "_row", "_rows", "_timeline"
    # scikit-survival's step functions are `a * y + b`.
    a, b = 1.0, 0.0

    def __init__(self, timeline: Timeline, is_hazard: bool, rows: _LazyRows | list[Floats], row: int) -> None:
        self._timeline, self._is_hazard, self._rows, self._row = timeline, is_hazard, rows, row

    @property
    def x(self) -> Floats:
        """The forest's `unique_times_`."""
        return read_only(self._timeline.times)

    @property
    def y(self) -> Floats:
        """The value at each of `x`."""
        return self._rows[self._row]

    @property
    def domain(self) -> tuple[float, float]:
        """The first and last time at which it can be called."""
        return 0.0, float(self.x[-1])

    def __call__(self, x: Any) -> Any:
        places = self._timeline.times.searchsorted(self._timeline.read(x, "x").ravel(), "right") - 1
        values = np.where(places < 0, float(not self._is_hazard), self.y[places])
        return values[0] if len(values) == 1 else values

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the curve with matplotlib's line properties in `style`, and return the axes."""
        ax = axes_for(ax, (6.4, 3.6))
        x, y = np.append(0, self.x), np.append(float(not self._is_hazard), self.y)
        corners = np.concatenate([[True], y[1:-1] != y[:-2], [True]])
        ax.step(x[corners], y[corners], where="post", **style)
        ax.set_xlabel("Days" if self._timeline.in_days else "Time")
        ax.set_ylabel("Cumulative hazard" if self._is_hazard else "Survival probability")
        ax.grid(True, alpha=0.3)
        ax.spines[["right", "top"]].set_visible(False)
        return ax

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StepFunction):
            return NotImplemented
        return np.array_equal(self.x, other.x) and np.array_equal(self.y, other.y)

    def __reduce__(self) -> Any:
        """A pickle holds the values, and not the forest."""
        return StepFunction, (self._timeline, self._is_hazard, [self.y], 0)

    def __repr__(self) -> str:
        return f"StepFunction({len(self.x)} times up to {self.x[-1]:g})"


class Curves(np.ndarray[Any, np.dtype[np.object_]]):
    """An array with a `StepFunction` for each row."""

    def plot(self, labels: Any = None, ax: Any = None) -> Any:
        """Draw every curve, with a legend if each has one of `labels`. Returns the axes."""
        names = None if labels is None else [printable(label) for label in labels]
        if names is not None and len(names) != len(self):
            raise ValueError(f"labels has {len(names)} entries for {len(self)} curves.")
        ax = axes_for(ax, (6.4, 3.6))
        crowd = {"color": BLUE, "alpha": 0.3, "linewidth": 0.8}
        for function in self:
            function.plot(ax, **crowd if names is None and len(self) > _MOST_COLOURS else {})
        if names:
            legend, style = ax.legend(ax.lines[-len(names) :], names, frameon=False), literal_style(names)
            for text in legend.get_texts():
                text.set(**style)
        return ax


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view through which the model's own array cannot be changed."""
    view = array.view()
    view.flags.writeable = False
    return view

"""The one gate between users' data and the matrices that the core reads.

`values` and `cells` say what a cell and a column of input hold, `arrays` and `frames` read them from their
containers, `column` turns them into numbers, `schema` does so for a whole table, and `learn` builds a schema.
For that, `census` counts a column's values, `reading` decides what they mean, and `levels` or `measures`
makes the column. `doubts` and `unseen` warn.
"""

from rforest._data.table.column import Column
from rforest._data.table.learn import fit_input
from rforest._data.table.schema import Schema
from rforest._data.table.whole import WholeTable

__all__ = ["Column", "Schema", "WholeTable", "fit_input"]

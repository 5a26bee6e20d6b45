"""The one gate between users' data and the matrices that the core reads.

`values` and `cells` say what a cell and a column of input hold, `arrays` and `frames` read them from their
containers, `column` turns them into numbers, `schema` does so for a whole table, and `learn` builds a schema.
"""

from rforest._input.column import Column
from rforest._input.learn import fit_input
from rforest._input.schema import Schema

__all__ = ["Column", "Schema", "fit_input"]

"""Cross-validates a shallow tree on the Wine Quality data (Cortez et al., UCI).

Usage: RFOREST_DATA=folder python wine_folds.py, where the folder holds the red and the white wines as one
table, wine.csv, with a row index in its first column.
"""

import os
from pathlib import Path

import pandas as pd

from rforest import DecisionTreeClassifier
from rforest.model_selection import KFold, StratifiedKFold, cross_val_score

wine = pd.read_csv(Path(os.environ.get("RFOREST_DATA", ".")) / "wine.csv", index_col=0)
X, y = wine.drop(columns="quality"), wine["quality"] > 5

for folds in KFold(5), StratifiedKFold(5):
    scores = cross_val_score(DecisionTreeClassifier(max_depth=2, random_state=13), X, y, cv=folds)
    print(f"{type(folds).__name__}: {scores.mean()}")

"""A thousand weak trees, each grown on 100 rows, outvote the best single tree."""

import numpy as np
from sklearn.datasets import make_moons

from rforest import DecisionTreeClassifier, RandomForestClassifier
from rforest.base import clone
from rforest.metrics import accuracy_score
from rforest.model_selection import ShuffleSplit, train_test_split

X, y = make_moons(10_000, noise=0.4, random_state=42)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
samples = ShuffleSplit(1000, test_size=len(X_train) - 100, random_state=42)

tree = DecisionTreeClassifier(max_leaf_nodes=17, random_state=42)
trees = [clone(tree).fit(X_train[rows], y_train[rows]) for rows, _ in samples.split(X_train)]
votes = np.array([small.predict(X_test) for small in trees])
print("mean of the trees:", (votes == y_test).mean())
print("their majority:", accuracy_score(y_test, votes.mean(axis=0) > 0.5))

# The same in one call, except that each tree gets its own seed.
forest = RandomForestClassifier(
    sampler=samples, max_leaf_nodes=17, max_features=None, voting="hard", random_state=42
)
print("as a forest:", forest.fit(X_train, y_train).score(X_test, y_test))

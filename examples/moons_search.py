"""Tunes one tree on two noisy half-moons: 294 candidates on three folds."""

from sklearn.datasets import make_moons

from rforest import DecisionTreeClassifier
from rforest.model_selection import GridSearchCV, train_test_split

X, y = make_moons(10_000, noise=0.4, random_state=42)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)

tree = DecisionTreeClassifier(random_state=42)
print("unpruned tree:", tree.fit(X_train, y_train).score(X_test, y_test))

grid = {"max_leaf_nodes": range(2, 100), "min_samples_split": [2, 3, 4]}
search = GridSearchCV(tree, grid, cv=3).fit(X_train, y_train)
print("winner:", search.best_params_, "cross-validated:", search.best_score_)
print("its test accuracy:", search.score(X_test, y_test))

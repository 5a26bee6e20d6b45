"""Trains a forest on 1,797 handwritten digits (Alpaydin and Kaynak, UCI), beside scikit-learn's."""

from time import perf_counter

import sklearn.ensemble
from sklearn.datasets import load_digits

import rforest.ensemble
from rforest.model_selection import train_test_split

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

predictions = []
for name, library in ("scikit-learn", sklearn.ensemble), ("rforest", rforest.ensemble):
    model = library.RandomForestClassifier(n_estimators=300, n_jobs=-1, random_state=0)
    start = perf_counter()
    model.fit(X_train, y_train)
    seconds = perf_counter() - start
    predictions.append(model.predict(X_test))
    print(f"{name:>12}: accuracy {model.score(X_test, y_test):.4f}, 300 trees fitted in {seconds:.3f} s")

print(f"They agree on {(predictions[0] == predictions[1]).sum()} of {len(X_test)} test images.")

"""Writes a scikit-learn forest's held-out probabilities in the form that `fit external` reads."""

from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

wine = load_wine(as_frame=True)
truth = wine.target.map({0: "A", 1: "B", 2: "C"})
folds = StratifiedKFold(10, shuffle=True, random_state=1)
held_out = cross_val_predict(RandomForestClassifier(random_state=1), wine.data, truth, cv=folds, method="predict_proba")

table = wine.data.assign(truth=truth, **{f"p_{name}": held_out[:, at] for at, name in enumerate("ABC")})
table.to_csv(Path(__file__).parent / "data" / "forest_predictions.csv", index=False)

# SPDX-License-Identifier: MIT
"""Fails unless the models that examples/train.py wrote are scikit-learn's own.

    judge.py DATA C MODEL...
"""
import json
import sys

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler

data, c, *models = sys.argv[1:]
bundled = getattr(datasets, "load_" + data, None)
samples, labels = bundled(return_X_y=True) if bundled else datasets.load_svmlight_file(data)
scaler = MaxAbsScaler().fit(samples)
reference = LogisticRegression(C=float(c), solver="newton-cg", tol=1e-9)
reference.fit(scaler.transform(samples), labels)

assert models
for path in models:
    with open(path) as file:
        model = json.load(file)
    np.testing.assert_array_equal(model["classes"], reference.classes_)
    np.testing.assert_allclose(model["coef"] * scaler.scale_, reference.coef_, rtol=0, atol=1e-4)
    np.testing.assert_allclose(model["intercept"], reference.intercept_, rtol=0, atol=1e-4)

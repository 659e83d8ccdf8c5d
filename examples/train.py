#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Trains logistic regression on samples that are shared out among the ranks.

    kcomm-run -n 4 python3 train.py [DATA]

The model is scikit-learn's MaxAbsScaler followed by its LogisticRegression. Rank 0 runs L-BFGS:
for each step it broadcasts the weights, and the ranks reduce their losses and gradients.
"""
from __future__ import annotations

import argparse
import io
import json
import os
import sys
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special
from sklearn import datasets

import kcomm

Vector = NDArray[np.float64]

BUNDLED = ("breast_cancer", "digits", "iris", "wine")


def line_start(file: BinaryIO, offset: int) -> int:
    """Where the first line at or after offset begins."""
    if offset == 0:
        return 0
    file.seek(offset - 1)
    return offset - 1 + len(file.readline())


def read_share(path: str, world: kcomm.Group) -> tuple[Any, Vector]:
    """Each rank parses only its own lines, unless the file is compressed."""
    if path.endswith((".gz", ".bz2")):
        samples, labels = datasets.load_svmlight_file(path, zero_based=True)
        return samples[world.rank::world.size], labels[world.rank::world.size]
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        start, end = (line_start(file, size * rank // world.size)
                      for rank in (world.rank, world.rank + 1))
        file.seek(start)
        text = io.BytesIO(file.read(end - start))
    samples, labels = datasets.load_svmlight_file(text, zero_based=True)
    return samples, labels


def load_share(name: str, world: kcomm.Group) -> tuple[Any, Vector]:
    """This rank's samples, as a sparse matrix with the same columns as all others', and labels."""
    if name in BUNDLED:
        samples, labels = getattr(datasets, "load_" + name)(return_X_y=True)
        share = slice(world.rank, None, world.size)
        return sparse.csr_matrix(samples[share]), labels[share].astype(float)
    samples, labels = read_share(name, world)
    # As for scikit-learn, features count from 1 unless some line of the file has a feature 0.
    seen = np.array([samples.shape[1], 0 in samples.indices])
    world.allreduce(seen, op="max")
    samples.resize(samples.shape[0], seen[0])
    return samples[:, 1 - seen[1]:], labels


def find_classes(labels: Vector, world: kcomm.Group) -> Vector:
    mine = np.unique(labels)
    counts = np.empty(world.size, int)
    world.allgather(np.array(len(mine)), counts)
    everyones = np.empty(counts.sum())
    world.allgather(mine, everyones, counts)
    return np.unique(everyones)


def find_scales(samples: Any, world: kcomm.Group) -> Vector:
    scales = np.zeros(samples.shape[1])
    np.maximum.at(scales, samples.indices, np.abs(samples.data))
    world.allreduce(scales, op="max")
    return np.where(scales == 0, 1, scales)


class Trainer:
    """Weights have a row for each feature, then one of intercepts, and a column for each class.

    Of two classes, the first scores 0 and needs no column.
    """

    def __init__(self, data: str, c: float, world: kcomm.Group) -> None:
        samples, labels = load_share(data, world)
        self.c, self.world = c, world
        self.classes = find_classes(labels, world)
        self.scales = find_scales(samples, world)
        if len(self.classes) < 2:
            raise ValueError("it needs samples of at least two classes")
        if not (np.isfinite(self.classes).all() and np.isfinite(self.scales).all()):
            raise ValueError("it has a value that is not finite")
        samples.data /= self.scales[samples.indices]
        self.samples, self.truth = samples, labels[:, None] == self.classes
        self.shape = (len(self.scales) + 1, 1 if len(self.classes) == 2 else len(self.classes))
        self.steps, self.loss, self.accuracy, self.count = 0, 0.0, 0.0, 0

    def measure(self, weights: Vector) -> Vector:
        """At rank 0, totals over all ranks: samples, those classed rightly, loss and gradient."""
        scores = np.zeros(self.truth.shape)
        columns = slice(-self.shape[1], None)
        scores[:, columns] = self.samples @ weights[:-1] + weights[-1]
        logs = special.log_softmax(scores, axis=1) if len(scores) else scores
        errors = (np.exp(logs) - self.truth)[:, columns]
        right = self.truth[np.arange(len(scores)), scores.argmax(axis=1)].sum()
        sums: Vector = np.concatenate([[len(scores), right, -logs[self.truth].sum()],
                                       (self.samples.T @ errors).ravel(), errors.sum(axis=0)])
        self.world.reduce(sums)
        return sums

    def follow(self) -> None:
        """All ranks but 0 measure whatever it tries."""
        going_on, weights = np.array(True), np.empty(self.shape)
        while True:
            self.world.broadcast(going_on)
            if not going_on:
                return
            self.world.broadcast(weights)
            self.measure(weights)

    def objective(self, flat: Vector) -> tuple[float, Vector]:
        weights = flat.reshape(self.shape)
        self.world.broadcast(np.array(True))
        self.world.broadcast(weights)
        sums = self.measure(weights)
        gradient = sums[3:].reshape(self.shape)
        gradient[:-1] += weights[:-1] / self.c
        self.count, self.accuracy = int(sums[0]), sums[1] / sums[0]
        self.loss = (sums[2] + np.square(weights[:-1]).sum() / (2 * self.c)) / self.count
        return self.loss, gradient.ravel() / self.count

    def report(self, unused: Vector) -> None:
        self.steps += 1
        if self.steps == 1 or self.steps % 10 == 0:
            print(f"step {self.steps:4}: loss {self.loss:.8f}, accuracy {self.accuracy:.2%}",
                  flush=True)

    def lead(self, max_steps: int) -> dict[str, Any]:
        """Returns the model, in the units of the unscaled data."""
        result = optimize.minimize(self.objective, np.zeros(self.shape).ravel(), jac=True,
                                   method="L-BFGS-B", callback=self.report,
                                   options={"maxiter": max_steps, "gtol": 1e-8, "ftol": 1e-15})
        self.world.broadcast(np.array(False))
        print(f"{'converged' if result.success else 'stopped short'} after {self.steps} steps: "
              f"accuracy {self.accuracy:.2%} on the {self.count} training samples, "
              f"across {self.world.size} rank{'s' * (self.world.size > 1)}")
        weights = result.x.reshape(self.shape)
        return {"classes": self.classes.tolist(), "coef": (weights[:-1].T / self.scales).tolist(),
                "intercept": weights[-1].tolist()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default=BUNDLED[0], metavar="DATA",
                        help=f"an svmlight file, or one of {', '.join(BUNDLED)} (the first)")
    parser.add_argument("-C", type=float, default=1.0, help="inverse strength of the penalty (1)")
    parser.add_argument("--max-steps", type=int, default=1000, metavar="N", help="(1000)")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the model there, as JSON")
    arguments = parser.parse_args()
    if not (arguments.C > 0 and arguments.max_steps > 0):
        parser.error("-C and --max-steps must be above 0")
    return arguments


def train(arguments: argparse.Namespace, world: kcomm.Group) -> None:
    try:
        trainer = Trainer(arguments.data, arguments.C, world)
    except (ValueError, OverflowError, EOFError) as error:
        sys.exit(f"train.py: cannot use {arguments.data}: {error}")
    if world.rank:
        trainer.follow()
        return
    model = trainer.lead(arguments.max_steps)
    if arguments.output:
        with open(arguments.output, "w") as file:
            json.dump(model, file, indent=1)


def main() -> None:
    arguments = parse_arguments()
    try:
        with kcomm.init() as ep:
            train(arguments, ep.world)
    except OSError as error:
        sys.exit(f"train.py: {error}")


if __name__ == "__main__":
    main()

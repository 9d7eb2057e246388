"""Trains a small neural network, data-parallel, with only the standard library.

The task is to tell whether a point lies inside a circle. Every instance starts
from the same weights and has its own points. At each step the instances average
their gradients, so their weights stay the same.
"""

from __future__ import annotations

import json
import math
import os
import random
import time
import zlib
from pathlib import Path
from typing import NamedTuple

from gang import Gang

HIDDEN_UNITS = 8
UNIT_WEIGHTS = 4  # for x, for y, a bias, and toward the output
POINTS = 512
BATCH = 32
LEARNING_RATE = 0.5


class Point(NamedTuple):
    x: float
    y: float
    inside: bool


def make_points(seed: str) -> list[Point]:
    source = random.Random(seed)
    pairs = [(source.uniform(-2, 2), source.uniform(-2, 2)) for _ in range(POINTS)]
    return [Point(x, y, math.hypot(x, y) < 1.6) for x, y in pairs]


def forward(weights: list[float], point: Point) -> tuple[list[float], float]:
    """Returns the hidden units' values, and the chance that the point is inside."""
    hidden = []
    logit = weights[-1]
    for i in range(0, HIDDEN_UNITS * UNIT_WEIGHTS, UNIT_WEIGHTS):
        for_x, for_y, bias, outward = weights[i : i + UNIT_WEIGHTS]
        hidden.append(math.tanh(for_x * point.x + for_y * point.y + bias))
        logit += outward * hidden[-1]
    return hidden, 1 / (1 + math.exp(-logit))


def backward(weights: list[float], batch: list[Point]) -> tuple[float, list[float]]:
    """Returns the batch's cross-entropy loss and its gradient."""
    loss = 0.0
    gradient = [0.0] * len(weights)
    for point in batch:
        hidden, chance = forward(weights, point)
        loss -= math.log(max(chance if point.inside else 1 - chance, 1e-12)) / len(batch)
        error = (chance - point.inside) / len(batch)
        gradient[-1] += error
        for unit, value in enumerate(hidden):
            i = unit * UNIT_WEIGHTS
            slope = error * weights[i + 3] * (1 - value * value)
            gradient[i] += slope * point.x
            gradient[i + 1] += slope * point.y
            gradient[i + 2] += slope
            gradient[i + 3] += error * value
    return loss, gradient


def main() -> None:
    epochs = int(os.environ.get("EPOCHS", "40"))
    pause = float(os.environ.get("PAUSE", "0"))
    gang = Gang()
    print(f"rank {gang.rank} of {gang.size} is training on its own {POINTS} points")

    source = random.Random("weights")
    weights = [source.gauss(0, 0.5) for _ in range(HIDDEN_UNITS * UNIT_WEIGHTS + 1)]
    points = make_points(f"rank {gang.rank}")
    for epoch in range(1, epochs + 1):
        losses = []
        for start in range(0, POINTS, BATCH):
            loss, gradient = backward(weights, points[start : start + BATCH])
            losses.append(loss)
            weights = [w - LEARNING_RATE * g for w, g in zip(weights, gang.average(gradient))]
        print(f"epoch {epoch}/{epochs} loss {sum(losses) / len(losses):.4f}")
        time.sleep(pause)

    right = sum((forward(weights, p)[1] > 0.5) == p.inside for p in make_points("test"))
    model = json.dumps({"hidden_units": HIDDEN_UNITS, "weights": weights})
    print(f"accuracy {right / POINTS:.1%} on new points, weights {zlib.crc32(model.encode()):08x}")
    if gang.rank == 0:
        Path(os.environ.get("TRAINYARD_OUTPUT_DIR", "."), "model.json").write_text(model)
        print("saved model.json in the output folder")


if __name__ == "__main__":
    main()

"""Small tables whose scores are known."""

import itertools

import numpy as np
import pandas as pd

WEATHER = """outlook,temperature,humidity,wind,play
sunny,hot,high,weak,no
sunny,hot,high,strong,no
overcast,hot,high,weak,yes
rain,mild,high,weak,yes
rain,cool,normal,weak,yes
rain,cool,normal,strong,no
overcast,cool,normal,strong,yes
sunny,mild,high,weak,no
sunny,cool,normal,weak,yes
rain,mild,normal,weak,yes
sunny,mild,normal,strong,yes
overcast,mild,high,strong,yes
overcast,hot,normal,weak,yes
rain,mild,high,strong,no
"""


def weather():
    """Quinlan's table."""
    names, *rows = (line.split(",") for line in WEATHER.split())
    frame = pd.DataFrame(rows, columns=names)
    return frame.drop(columns="play"), frame["play"]


def sixteen_rows():
    """Zantema's rows of `q and r`, on which the useless `p` has the highest information gain."""
    points = list(itertools.product([True, False], repeat=3))
    frame = pd.DataFrame(np.repeat(points, [5, 1, 1, 0, 1, 4, 4, 0], axis=0), columns=["p", "q", "r"])
    return frame, frame["q"] & frame["r"]


def noisy(rows, columns=4, classes=2, seed=0, gaps=0.0, digits=None):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = np.digitize(X[:, 0] + X[:, 1] + random.normal(size=rows), np.linspace(-1, 1, classes - 1))
    X[random.random(X.shape) < gaps] = np.nan
    return (X if digits is None else X.round(digits)), y

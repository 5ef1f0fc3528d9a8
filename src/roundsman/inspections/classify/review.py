"""What teaching tells the engineer: how well the model should do, and which pictures deserve a second look."""

from collections.abc import Sequence

import numpy as np

from roundsman.inspections.classify.head import Indices
from roundsman.inspections.summary import listed
from roundsman.metrics.rates import describe_rate
from roundsman.metrics.whitening import Floats, squared_distances

COPY_SHARE = 0.3  # a copy, saved again or resized, lies within this share of the usual distance between neighbours
SURE_ENOUGH = 0.9  # a wrong answer given this surely points at the label
BLOCK = 1024


def find_copies(features: Floats, digests: Sequence[str]) -> Indices:
    """For each picture, the first one of which it is a copy or a near copy; itself if there is none."""
    _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    distinct = np.sort(first)
    standard = (features[distinct] - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    nearest, gaps = np.zeros(len(distinct), np.intp), np.full(len(distinct), np.inf)
    for start in range(0, len(distinct), BLOCK):
        distances = squared_distances(standard[start : start + BLOCK], standard[: start + BLOCK])
        distances[:, start:][np.triu_indices(len(distances))] = np.inf  # only earlier pictures count
        nearest[start : start + BLOCK], gaps[start : start + BLOCK] = distances.argmin(axis=1), distances.min(axis=1)
    original = np.arange(len(features))
    if len(distinct) > 2:
        for number in np.flatnonzero(gaps < COPY_SHARE**2 * np.quantile(gaps[1:], 0.5)):
            original[distinct[number]] = original[distinct[nearest[number]]]
    return original[first[inverse]]


def review(
    names: Sequence[str], classes: Sequence[str], labels: Indices, answers: Indices, scores: Floats, copies: Indices
) -> list[str]:
    """`answers` holds the class that each picture got when left out, or -1 for unknown."""
    right = answers == labels
    lines = [f"Expected accuracy, from pictures left out: {describe_rate(int(right.sum()), len(right))}."]
    if unknown := int((answers < 0).sum()):
        lines.append(f"Of the {int((~right).sum())} missed, {unknown} came out unknown.")
    if not right.all():
        weakest = int(np.argmin(np.bincount(labels, right) / np.bincount(labels)))
        missed = answers[(labels == weakest) & ~right]
        usual = int(np.bincount(missed + 1).argmax()) - 1
        lines.append(
            f"Weakest class: {classes[weakest]}, {int(right[labels == weakest].sum())} of "
            f"{int((labels == weakest).sum())}, most often missed as {classes[usual] if usual >= 0 else 'unknown'}."
        )
    else:
        fewest = int(np.argmin(np.bincount(labels, scores) / np.bincount(labels)))
        lines.append(f"Weakest class: none was missed; the model is least sure of {classes[fewest]}.")

    doubtful = [
        n for n in np.argsort(-scores).tolist() if not right[n] and answers[n] >= 0 and scores[n] >= SURE_ENOUGH
    ]
    lines += listed("May be mislabelled", [f"{names[n]} looks like {classes[answers[n]]}" for n in doubtful])
    lines += listed("Unlike the rest of their class", [names[n] for n in np.flatnonzero(answers < 0).tolist()])
    pairs = [(n, int(first)) for n, first in enumerate(copies) if first != n]
    clash = {True: "", False: ", in another class"}
    return lines + listed(
        "Duplicates", [f"{names[n]} repeats {names[m]}{clash[bool(labels[n] == labels[m])]}" for n, m in pairs]
    )

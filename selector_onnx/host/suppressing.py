"""NonMaxSuppression: each box, best first, removes the worse ones that overlap it too much."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .indexing import top_k

_ROUND_PAIRS, _ROUND_BOXES = 1 << 15, 512  # so that a round's arrays stay in the cache
_WIDENING = 4


def non_max_suppression(
    boxes: np.ndarray,
    scores: np.ndarray,
    most: Any = None,
    overlap_limit: Any = None,
    least_score: Any = None,
    *,
    center_point_box: int = 0,
    rows_read: int | None = None,
) -> np.ndarray:
    given = (most, 0), (overlap_limit, 0), (least_score, None)
    most, overlap_limit, least_score = (v.flat[0] if v is not None and v.size else usual for v, usual in given)
    most = max(int(most if rows_read is None else min(most, rows_read)), 0)
    kept, is_candidate = [np.empty((0, 3), np.int64)], np.ones(scores.shape, bool)
    if least_score is not None:
        is_candidate = scores > least_score
    for image, label in np.argwhere(is_candidate.any(-1)).tolist():
        [candidates] = np.nonzero(is_candidate[image, label])
        # Worse boxes remove no better ones, so they matter only if too few of those stay.
        for ranked in _ever_more_of(candidates, scores[image, label, candidates], most):
            rounds = _survivors(_corners(boxes[image].take(ranked, 0), center_point_box), overlap_limit)
            chosen = ranked[list(itertools.islice(itertools.chain.from_iterable(rounds), most))]
            if len(chosen) == most:
                break
        kept.append(np.stack(np.broadcast_arrays(image, label, chosen), 1))
    return np.concatenate(kept)


def _ever_more_of(candidates: np.ndarray, scores: np.ndarray, wanted: int) -> Iterator[np.ndarray]:
    """The best ones in order, and at last all."""
    count = max(wanted, 1)
    while (count := count * _WIDENING) < len(candidates):
        yield candidates[top_k(scores, np.array(count))[1]]
    yield candidates[np.argsort(-scores, stable=True)]


def _corners(boxes: np.ndarray, are_centred: int) -> np.ndarray:
    first, second = boxes[:, :2], boxes[:, 2:]
    if are_centred:
        first, second = first - second / 2, first + second / 2
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def _survivors(corners: np.ndarray, limit: float) -> Iterator[list[int]]:
    """Their ranks, in rounds. A round compares the best boxes that are left with their neighbours from the left."""
    ranks = np.argsort(corners[:, 1])
    places = np.argsort(ranks)  # of the boxes that are left, best first
    boxes = np.vstack([corners[ranks].T, np.prod(corners[ranks, 2:] - corners[ranks, :2], 1)])
    while len(places):
        best, counts, others = _neighbours(boxes[1], boxes[3], places[:_ROUND_BOXES], limit)
        owners = best.repeat(counts)
        [clashes] = np.nonzero(_overlap(boxes[:, best].repeat(counts, 1), boxes.take(others, 1)) > limit)
        clashes = clashes[ranks[owners[clashes]] < ranks[others[clashes]]]
        is_left = _settled(owners[clashes], others[clashes], len(places))
        yield ranks[best[is_left[best]]].tolist()
        is_left[best] = False
        [left] = np.nonzero(is_left)
        renumbered = np.empty(len(places), np.intp)
        renumbered[left] = np.arange(len(left))
        places, ranks, boxes = renumbered[places.compress(is_left[places])], ranks[left], boxes.take(left, 1)


def _neighbours(left: np.ndarray, right: np.ndarray, best: np.ndarray, limit: float) -> tuple[np.ndarray, ...]:
    """As many of the best as a round takes, how many neighbours each has, and all of those."""
    # Boxes that overlap by more than the limit also do so along x alone, which bounds where the other one starts.
    share, end = np.clip(0.99 * limit, 1e-30, 1), right[best].astype(np.float64)
    width = end - left[best]
    lowest, highest = np.array([end - width / share, end - width * share], left.dtype)
    firsts, ends = left.searchsorted(lowest), left.searchsorted(highest, "right")
    counts = np.maximum(ends - firsts, 0)
    totals = counts.cumsum()
    taken = max(totals.searchsorted(_ROUND_PAIRS), 1)
    return best[:taken], counts[:taken], np.arange(totals[taken - 1]) + (ends - totals)[:taken].repeat(counts[:taken])


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union, of boxes as (top, left, bottom, right, area)."""
    height, width = np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0)
    shared = height * width
    return np.asarray(shared / (a[4] + b[4] - shared))


def _settled(better: np.ndarray, worse: np.ndarray, count: int) -> np.ndarray:
    """Which boxes stay, if each that stays removes its worse partners. Each pass settles one more link of any chain."""
    is_active = np.ones(len(better), bool)
    while True:
        stays = np.ones(count, bool)
        stays[worse[is_active]] = False
        if np.array_equal(stays[better], is_active):
            return stays
        is_active = stays[better]


FUNCTIONS: dict[str, Callable[..., Any]] = {"NonMaxSuppression": non_max_suppression}

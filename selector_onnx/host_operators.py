"""Operators of detectors in NumPy, for which onnx's reference loops in Python and takes minutes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun


class GatherND(OpRun):  # type: ignore[misc]
    op_domain = ""

    def _run(self, data: np.ndarray, indices: np.ndarray, batch_dims: int = 0) -> tuple[np.ndarray]:
        batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
        return (np.asarray(data[*batches, *np.moveaxis(indices, -1, 0)]),)


class NonMaxSuppression(OpRun):  # type: ignore[misc]
    op_domain = ""

    def _run(
        self,
        boxes: np.ndarray,
        scores: np.ndarray,
        most: Any = None,
        overlap_limit: Any = None,
        least_score: Any = None,
        center_point_box: int = 0,
    ) -> tuple[np.ndarray]:
        given = (most, 0), (overlap_limit, 0), (least_score, None)
        most, overlap_limit, least_score = (v.flat[0] if v is not None and v.size else usual for v, usual in given)
        first, second = boxes[..., :2], boxes[..., 2:]
        if center_point_box:
            first, second = first - second / 2, first + second / 2
        corners = np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)
        kept, is_candidate = [], np.ones(scores.shape, bool) if least_score is None else scores > least_score
        for image, label in np.ndindex(scores.shape[:2]):
            [candidates] = np.nonzero(is_candidate[image, label])
            ranked = candidates[np.argsort(-scores[image, label, candidates], kind="stable")]
            survivors = _survivors(corners[image], ranked, overlap_limit)
            kept += [(image, label, box) for _, box in zip(range(most), survivors, strict=False)]
        return (np.array(kept, np.int64).reshape(-1, 3),)


def _survivors(corners: np.ndarray, ranked: np.ndarray, overlap_limit: float) -> Iterator[int]:
    """Best first. Each removes the boxes that overlap it too much, which are neighbours once sorted from the left."""
    order = np.argsort(corners[ranked, 1])
    top, left, bottom, right = np.ascontiguousarray(corners[ranked[order]].T)
    areas, is_left = (bottom - top) * (right - left), np.ones(len(ranked), bool)
    firsts, ends = np.array([np.fmax.accumulate(right).searchsorted(left), left.searchsorted(right)])
    for box, own in zip(ranked, np.argsort(order), strict=True):
        if is_left[own]:
            yield box
            near = slice(firsts[own], ends[own])
            height = np.maximum(np.minimum(bottom[near], bottom[own]) - np.maximum(top[near], top[own]), 0)
            shared = height * np.maximum(np.minimum(right[near], right[own]) - np.maximum(left[near], left[own]), 0)
            is_left[near] &= ~(shared / (areas[near] + areas[own] - shared) > overlap_limit)

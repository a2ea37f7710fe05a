"""The named random choices that make a test problem. Replaying them with simpler values shrinks it."""

import enum
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..key import Feature, ParamsKey
from ..tensors import DType, Layout, Shape, TensorDesc

# Sizes on both sides of the usual vector widths and tiles.
EDGES = (1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 47, 64, 65, 130)


class Draws:
    """`choice` is for what usually means a new program, such as types; `size` is for what does not."""

    def __init__(
        self,
        key: ParamsKey,
        rng: random.Random,
        edges: Sequence[int] = EDGES,
        choices: Mapping[str, int] | None = None,
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        self.key, self._rng, self._edges = key, rng, edges
        self.choices, self.sizes = dict(choices or {}), dict(sizes or {})

    def choice[T](self, name: str, options: Sequence[T]) -> T:
        """One of the options, of which the first should be the simplest."""
        if not options:
            raise ValueError(f"there is no {name} to choose")
        return options[self.choices.setdefault(name, self._rng.randrange(len(options))) % len(options)]

    def size(self, name: str, most: int = 200) -> int:
        return min(self.sizes.setdefault(name, self._rng.choice([n for n in self._edges if n <= most])), most)

    def uses(self, feature: enum.Flag, one_in: int = 3) -> bool:
        """Whether to use a feature: at times, if the key has it."""
        return feature in self.key.features and self.choice(str(feature), [False] * (one_in - 1) + [True])

    def dtype(self, name: str, types: Iterable[DType]) -> DType:
        return self.choice(f"{name} type", [dtype for dtype in (DType.F32, *DType) if dtype in types])

    def tensor(self, name: str, dtype: DType, shape: Shape, layouts: Iterable[Layout]) -> TensorDesc:
        """A tensor in one of the layouts: dense or, if the key allows, a view."""
        rank = len(shape)
        fitting = [
            layout for layout in Layout if layout in layouts and (layout.suits(rank) or layout is Layout.STRIDED)
        ]
        layout = self.choice(f"{name} layout", fitting)
        if layout is Layout.STRIDED:
            return self._strided(name, dtype, shape)
        pads = [(0, 0)] * rank
        if self.choice(f"{name} is a view", [False, False, True]):
            before = Feature.OFFSET in self.key.features
            if Feature.PITCHES in self.key.features:
                pads = [(before * (self.size(f"{name} pad {axis}", 3) - 1), axis % 2 + 1) for axis in range(rank)]
                pads[1] = (0, 0) if layout is Layout.BYXF_AF32 else (pads[1][0] * layout.feature_block, 1)
            tensor = TensorDesc.padded(dtype, shape, layout, tuple(pads))
            return replace(tensor, offset=tensor.offset + 3 * before)
        return TensorDesc.dense(dtype, shape, layout)

    def again(self, edges: Sequence[int]) -> Draws:
        """The same choices, with new sizes."""
        return Draws(self.key, self._rng, edges, self.choices)

    def simpler(self) -> Iterator[Draws]:
        """Each with one choice or one size made simpler."""
        for name, size in self.sizes.items():
            for smaller in sorted({1, size // 2, size - 1} - {0, size}):
                yield Draws(self.key, self._rng, self._edges, self.choices, {**self.sizes, name: smaller})
        for name, index in self.choices.items():
            if index:
                yield Draws(self.key, self._rng, self._edges, {**self.choices, name: 0}, self.sizes)

    def _strided(self, name: str, dtype: DType, shape: Shape) -> TensorDesc:
        form = self.choice(f"{name} view", ["every other", "reversed", "transposed"])
        if form == "transposed":
            pitches = TensorDesc.dense(dtype, shape[::-1]).pitches[::-1]
            return TensorDesc.strided(dtype, shape, pitches)
        dense = TensorDesc.dense(dtype, shape)
        if form == "reversed":
            return dense.flipped([1, len(shape) - 1])
        return TensorDesc.strided(dtype, shape, [2 * pitch for pitch in dense.pitches])

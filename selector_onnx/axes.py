"""Numbering a tensor's axes, for the lowerings and the host alike."""


def from_front(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis is {axis}; expected one of {rank} axes")
    return int(axis % rank)


def along(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    """The shape in which a vector repeats along all other axes."""
    return tuple(size if each == axis else 1 for each in range(len(shape)))

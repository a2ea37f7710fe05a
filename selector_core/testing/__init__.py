"""The conformance suite, and what a new operation gives it: problems, data and a reference."""

from .conformance import Failure, Outcome, assert_conforms, check
from .draws import Draws
from .expected import Expected
from .operation import Operation

__all__ = ["Draws", "Expected", "Failure", "Operation", "Outcome", "assert_conforms", "check"]

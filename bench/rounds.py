"""The order in which contenders take their turns."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def in_turn(contenders: Sequence[T], number: int) -> list[T]:
    """Rotate by one each round and reverse each lap, so that none always follows the same one."""
    lap, shift = divmod(number, len(contenders))
    order = list(reversed(contenders) if lap % 2 and len(contenders) > 2 else contenders)
    return order[shift:] + order[:shift]

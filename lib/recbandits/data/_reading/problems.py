"""Collecting the problems of an input, so that one error names them all."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A ValueError with one argument for each problem."""

    def __str__(self) -> str:
        if len(self.args) == 1:
            return str(self.args[0])
        return "\n- ".join([f"the input has {len(self.args)} problems:", *self.args])


class Problems:
    """The messages of the checks that have failed so far."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        """Record a problem, and carry on."""
        self.messages.append(message)

    @contextmanager
    def collect(self, label: str | None = None) -> Iterator[None]:
        """Record a ValueError from the block, with `label` in front, instead of raising it."""
        try:
            yield
        except ValueError as error:
            for message in error.args if isinstance(error, InputError) else [str(error)]:
                self.add(f"{label}: {message}" if label else message)

    def raise_if_any(self) -> None:
        """Raise an `InputError` if any problem was recorded."""
        if self.messages:
            raise InputError(*self.messages)

"""User errors that a read option resolves."""

from collections.abc import Sequence

from rubricator.core.exceptions import UserError


class OptionRequiredError(UserError):
    """`option` is the `ReadOptions` field to set. The message names no command-line flag."""

    def __init__(self, message: str, option: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option, self.candidates = option, list(candidates)

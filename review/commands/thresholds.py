"""The threshold options of the `report` command, and its exit status."""

from collections.abc import Callable, Sequence
from typing import Any

import click

lazy from review.reports.thresholds import Outcome, ThresholdResult

FAILED_EXIT_STATUS, UNKNOWN_EXIT_STATUS = 3, 4  # click takes 1 for errors and 2 for usage
_LIMITS_KEY = "review.limits"
_HELP_BY_NAME = {
    "max-error-rate": "Limit the share of documents with a wrong label, by the latest audit.",
    "max-suspects": "Limit the share of labelled documents that are likelier wrong than right.",
    "max-outliers": "Limit the share of documents that are junk or outliers.",
    "max-overlap": "Limit the share of test documents with a copy or a near copy in train.",
    "min-f1": "Require this macro F1 of the combined method.",
    "max-group-error-rate": "Like --max-error-rate, for each value of --by.",
    "max-group-suspects": "Like --max-suspects, for each value of --by.",
}


class _Fraction(click.ParamType):
    name = "share"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            fraction = float(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except ValueError:
            fraction = -1
        if not 0 <= fraction <= 1:  # also rejects NaN, which `click.FloatRange` accepts
            self.fail(f"{value!r} must be a fraction from 0 to 1, or a percentage such as 5%.", param, ctx)
        return fraction


def add_threshold_options[F: Callable[..., None]](command: F) -> F:
    """The command reads the values with `get_limits`."""
    for name, help_text in reversed(_HELP_BY_NAME.items()):
        option = click.option(f"--{name}", type=_Fraction(), help=help_text, expose_value=False, callback=_store_limit)
        command = option(command)
    return command


def get_limits() -> dict[str, float]:
    return click.get_current_context().meta.setdefault(_LIMITS_KEY, {})


def exit_on_thresholds(results: Sequence[ThresholdResult]) -> None:
    """Print the results that did not pass on standard error, and exit if there are any. A failure takes precedence."""
    unpassed_results = [result for result in results if result.outcome != Outcome.PASSED]
    for result in unpassed_results:
        verdict = "failed" if result.outcome == Outcome.FAILED else "cannot be evaluated"
        group = "" if result.group is None else f" for {result.group!r}"
        click.echo(f"--{result.name} {result.limit:g} {verdict}{group}: {result.detail}", err=True)
    if unpassed_results:
        has_failed = any(result.outcome == Outcome.FAILED for result in unpassed_results)
        click.get_current_context().exit(FAILED_EXIT_STATUS if has_failed else UNKNOWN_EXIT_STATUS)


def _store_limit(_context: click.Context, parameter: click.Parameter, limit: float | None) -> None:
    if limit is not None:
        get_limits()[parameter.opts[0].removeprefix("--")] = limit

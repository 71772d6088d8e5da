"""Parses the probabilities that a user's own model gave to the topics: a column for each topic, or one for all."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from corpus.formats.cells import convert_to_text
from corpus.formats.label_syntax import MISSING_VALUE, WHOLE_NUMBER
from corpus.formats.limits import MAX_LABEL, MAX_TOPICS
from corpus.formats.record import make_name_key, normalize_name
from corpus.formats.validation import RowError, sanitize_text, truncate_text
from rubricator.core.translation import gettext as _

_ROUNDING_TOLERANCE = 1e-6
_MAX_LITERAL_LENGTH = 1_000_000  # characters
_NUMPY_SCALAR = re.compile(r"np\.float\d+\(([^()]*)\)")  # as pandas writes the values of a dict
_SEPARATORS = re.compile(r"[\W_]+")
_DIGIT_SEPARATORS = re.compile(r"(?<=\d)[\W_]+(?=\d)")

type Distribution = dict[str, float | None] | list[float | None]


@dataclass(frozen=True)
class ProbabilityColumns:
    """Either `topics_by_column` is not empty, or `pattern` is the name of one column of distributions."""

    pattern: str  # a value of `ReadOptions.probability_column`
    topics_by_column: Mapping[str, str] = field(default_factory=dict)
    list_topics: Sequence[str] = ()  # the topic at each index, if the distributions are lists
    topics_by_key: Mapping[str, str] = field(default_factory=dict)  # the topic of each key, if they are objects

    def list_columns(self) -> list[str]:
        return list(self.topics_by_column) or [self.pattern]

    def list_topic_names(self) -> list[str]:
        return list(dict.fromkeys([*self.topics_by_column.values(), *self.list_topics, *self.topics_by_key.values()]))

    def read_row(self, row: Mapping[str, Any]) -> dict[str, float]:
        """Return the row's known probabilities by topic name."""
        probabilities: dict[str, float | None] = {}
        column = self.pattern
        try:
            for column, topic in self.topics_by_column.items():
                probabilities[topic] = parse_probability(row.get(column))
            if not self.topics_by_column:
                probabilities = self._name_topics(parse_distribution(row.get(column)))
        except ValueError:
            cause = _("“%(column)s” has “%(value)s” where probabilities from 0 to 1 are expected")
            value = truncate_text(convert_to_text(row.get(column)))
            raise RowError(cause % {"column": column, "value": value}, option="probability_column") from None
        return {topic: value for topic, value in probabilities.items() if value is not None}

    def _name_topics(self, distribution: Distribution) -> dict[str, float | None]:
        if isinstance(distribution, dict):
            return {self.topics_by_key.get(key, key): value for key, value in distribution.items()}
        if distribution and len(distribution) != len(self.list_topics):
            cause = _(
                "the list in “%(column)s” does not have one probability for each topic; "
                "write each topic’s name with its probability"
            )
            raise RowError(cause % {"column": self.pattern}, option="probability_column")
        return dict(zip(self.list_topics, distribution, strict=False))


def make_loose_key(name: str) -> str:
    """Return a key that also ignores punctuation, so that the column "prob_sci_tech" matches the topic "Sci/Tech".

    Different numbers keep different keys: "1.0" matches "1", but neither "10" nor "-1".
    """
    key = make_name_key(name)
    if number := WHOLE_NUMBER.fullmatch(key):
        return number[1]
    return ".".join(_SEPARATORS.sub("", part) for part in _DIGIT_SEPARATORS.split(key))


def normalize_topic_name(name: Any) -> str:
    """Raise `ValueError` unless `name` could be a label."""
    if not 0 < len(text := normalize_name(sanitize_text(convert_to_text(name)))) <= MAX_LABEL:
        raise ValueError(f"Expected a topic name of 1 to {MAX_LABEL} characters, but got {len(text)}")
    return text


def parse_probability(value: Any) -> float | None:
    """Return None for a missing value. Raise `ValueError` unless `value` is a number from 0 to 1, or a percentage."""
    if isinstance(value, str):
        if MISSING_VALUE.fullmatch(text := value.strip()):
            return None
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    if value is None or value != value:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1 + _ROUNDING_TOLERANCE:
        raise ValueError("Expected a number from 0 to 1")
    return float(min(value, 1))


def parse_distribution(value: Any) -> Distribution:
    """Parse an object by topic name, a list of numbers, or a list of `label` and `score` as Transformers gives it.

    A missing value gives {}. Raises `ValueError` for anything else.
    """
    if isinstance(value, str):
        value = None if MISSING_VALUE.fullmatch(value.strip()) else _parse_literal(value.strip())
    if value is None or value != value:
        return {}
    if not isinstance(value, list | dict) or len(value) > MAX_TOPICS:
        raise ValueError(f"Expected a list or an object of at most {MAX_TOPICS} probabilities")
    if isinstance(value, list):
        if not all(isinstance(item, dict) and {"label", "score"} <= item.keys() for item in value):
            return list(map(parse_probability, value))
        value = {convert_to_text(item["label"]): item["score"] for item in value}
    return {normalize_topic_name(name): parse_probability(item) for name, item in value.items()}


def _parse_literal(text: str) -> Any:
    """Parse JSON, or the `str` of a Python list, a dict or a NumPy vector."""
    if text[0] + text[-1] not in ("[]", "{}") or len(text) > _MAX_LITERAL_LENGTH:
        raise ValueError(f"Expected a list or an object of at most {_MAX_LITERAL_LENGTH} characters")
    try:
        try:
            return json.loads(text)
        except ValueError:
            text = _NUMPY_SCALAR.sub(r"\1", text)
            return ast.literal_eval(text) if "{" in text else text[1:-1].replace(",", " ").split()
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError("Expected JSON or a Python literal") from error

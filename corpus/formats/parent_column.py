"""The `topic_parents` column of our exports: a JSON object with the parent of each label and of its ancestors."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from corpus.formats.columns import TOPIC_PARENTS_COLUMN
from corpus.formats.label_paths import infer_path_syntax
from corpus.formats.labels import normalize_labels
from corpus.formats.limits import MAX_TOPICS
from corpus.formats.record import make_name_key
from corpus.formats.topic_paths import PathResolver
from corpus.formats.validation import RowError
from rubricator.core.translation import gettext as _


def select_parent_links(labels: Iterable[str], parent_names: Mapping[str, str]) -> dict[str, str]:
    """Return the column's value for a document. `parent_names` must be acyclic."""
    links: dict[str, str] = {}
    for name in labels:
        while name in parent_names and name not in links:
            links[name] = parent_names[name]
            name = parent_names[name]
    return links


def may_be_read_as_paths(names: Iterable[str]) -> bool:
    """Whether an import would not keep `names` whole without the column."""
    try:
        return bool(infer_path_syntax(dict.fromkeys(names, ""), None, PathResolver()).separator)
    except RowError:
        return True


class ParentLinkReader:
    """Accumulates the column's values. A file that has any keeps its labels whole."""

    def __init__(self) -> None:
        self.has_values = False
        self._parent_names: dict[str, str] = {}

    def add_value(self, value: Any, location: str) -> None:
        if value in (None, ""):
            return
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if not isinstance(value, dict) or not all(isinstance(name, str) for name in value.values()):
            cause = _("“%(column)s” must be a JSON object that gives each topic’s parent")
            raise RowError(cause % {"column": TOPIC_PARENTS_COLUMN}, location)
        self.has_values = True
        for name, parent_name in value.items():
            if name not in self._parent_names and len(self._parent_names) <= MAX_TOPICS:
                self._parent_names[name] = parent_name

    def get_parent_names(self) -> dict[str, str]:
        """Return the normalized links. Raises `RowError` if they form a cycle."""
        pairs = (normalize_labels([name]) + normalize_labels([parent]) for name, parent in self._parent_names.items())
        parent_names = {pair[0]: pair[1] for pair in pairs if len(pair) == 2}
        parent_keys = {make_name_key(name): [make_name_key(parent)] for name, parent in parent_names.items()}
        try:
            TopologicalSorter(parent_keys).prepare()
        except CycleError as error:
            cause = _("“%(column)s” puts the topic “%(name)s” under itself")
            raise RowError(cause % {"column": TOPIC_PARENTS_COLUMN, "name": error.args[1][0]}) from error
        return parent_names

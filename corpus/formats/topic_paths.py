"""Assigns a unique topic name and a parent to each path, consistently with a collection's topics."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from corpus.formats.label_paths import MAX_PATH_DEPTH, PathSyntax, infer_path_syntax, qualify_subtopic_name
from corpus.formats.labels import LabelPath, normalize_labels
from corpus.formats.options import FileDescription
from corpus.formats.record import make_name_key
from corpus.formats.validation import RowError, truncate_text
from rubricator.core.translation import gettext as _


class KnownTopic(NamedTuple):
    name: str
    topic_id: int  # after merges
    parent_id: int | None


@dataclass
class PathNames:
    """The result for one file."""

    separator: str = ""
    names_by_label: dict[str, str] = field(default_factory=dict)  # for the labels that are written as paths
    aliases: dict[str, str] = field(default_factory=dict)  # `format_path_alias`, by the subtopic's name
    names_by_key: dict[str, str] = field(default_factory=dict)  # by `LabelPath.key`, with every prefix
    parent_names: dict[str, str] = field(default_factory=dict)  # by the subtopic's name


class PathResolver:
    """Names the paths of an import's files, which must be passed in order.

    A path is named by its last segment. If another path ends in that segment too, the parent's name qualifies it, as in
    "Sport/Other". A path that an earlier import named keeps its name.
    """

    def __init__(self, files: Sequence[FileDescription] = (), topics: Mapping[str, KnownTopic] = {}) -> None:
        """`files` are the collection's earlier files, and `topics` its visible topics by current or former name key."""
        self._topics = topics
        self._known_parent_ids = {topic.topic_id: topic.parent_id for topic in topics.values() if topic.parent_id}
        self._names = {key: name for file in files for key, name in file.path_names.items()}
        self._new_parent_keys: dict[str, str] = {}  # by name key, from this import's files
        self.separators = {file.path_separator for file in files}
        parent_ids = set(self._known_parent_ids.values())
        self.parent_keys = {key for key, topic in topics.items() if topic.topic_id in parent_ids}

    def get_known_names(self) -> dict[str, str]:
        """Return the names of the collection's topics, by current or former name key."""
        return {key: topic.name for key, topic in self._topics.items()}

    def has_path(self, segments: tuple[str, ...]) -> bool:
        """Whether the collection has the last segment as a subtopic of the previous one."""
        parent, topic = map(self._find_topic, segments[-2:])
        return bool(parent and topic and topic.parent_id == parent.topic_id)

    def is_literal_name(self, name: str) -> bool:
        """Whether a root topic has this whole name."""
        topic = self._find_topic(name)
        return topic is not None and topic.parent_id is None and make_name_key(topic.name) == make_name_key(name)

    def resolve_labels(
        self,
        locations: Mapping[str, str],
        paths: Iterable[LabelPath],
        requested_separator: str | None,
        *,
        are_plain_labels_roots: bool = False,
    ) -> PathNames:
        """Name a file's text labels and its structured `paths`. `locations` maps each text label to its first row.

        An empty `requested_separator` keeps text labels whole, and gives `paths` no parents. A plain label names the
        same topic as a path that ends in it, unless `are_plain_labels_roots`, as in a list of distinct topics.
        """
        syntax = infer_path_syntax(locations, requested_separator, self)
        paths_by_label = dict(_split_labels(locations, syntax))
        prefixes: dict[str, LabelPath] = {}
        for prefix in chain.from_iterable(map(_list_prefixes, (*paths, *paths_by_label.values()))):
            prefixes.setdefault(prefix.key, prefix)
        # A released version stored "A > B" as one name, and a topic list stores it as another name of B.
        whole_names = {path.key: name for name, path in paths_by_label.items() if self._find_topic(name)}
        root_keys = {make_name_key(name) for name in locations if are_plain_labels_roots and name not in paths_by_label}
        leaf_counts = Counter(key.rpartition("\n")[2] for key in {*prefixes, *self._names, *root_keys})
        result = PathNames(syntax.separator)
        for key, path in prefixes.items():
            parent_key, _newline, leaf_key = key.rpartition("\n")
            parent_name = result.names_by_key.get(parent_key)
            topic = self._find_topic(whole_names.get(key) or format_path_alias(path)) if parent_name else None
            name = self._names.get(key) or (topic and topic.name)
            name = name or self._choose_name(path.segments[-1], parent_name, leaf_counts[leaf_key] > 1)
            result.names_by_key[key] = self._names[key] = name
            if parent_name and requested_separator != "":
                result.parent_names.setdefault(name, parent_name)
                result.aliases.setdefault(name, format_path_alias(path))
        result.names_by_label = {label: result.names_by_key[path.key] for label, path in paths_by_label.items()}
        self.separators.add(syntax.separator)
        self.parent_keys.update(segment for key in prefixes for segment in key.split("\n")[:-1])
        self.add_links(result.parent_names)
        return result

    def add_links(self, parent_names: Mapping[str, str]) -> None:
        """Record a file's links for `count_most_specific`."""
        for name, parent_name in parent_names.items():
            self._new_parent_keys.setdefault(make_name_key(name), make_name_key(parent_name))

    def count_most_specific(self, names: Sequence[str]) -> int:
        """Count the `names` that are no ancestor of another, in the collection or in the files."""
        if not (self._new_parent_keys or self._known_parent_ids):
            return len(names)
        keys, ancestor_keys, ancestor_ids = list(map(make_name_key, names)), set(), set()
        for key in keys:
            while (topic := self._topics.get(key)) is None or not topic.parent_id:
                if (key := self._new_parent_keys.get(key, "")) in ancestor_keys or not key:
                    break
                ancestor_keys.add(key)
            else:
                ancestor_ids.update(self._list_ancestor_ids(topic.topic_id))
        topic_ids = [topic.topic_id if (topic := self._topics.get(key)) else None for key in keys]
        return sum(key not in ancestor_keys and pk not in ancestor_ids for key, pk in zip(keys, topic_ids, strict=True))

    def _choose_name(self, leaf: str, parent_name: str | None, is_leaf_repeated: bool) -> str:
        if parent_name is None:
            return leaf
        qualified_name = qualify_subtopic_name(leaf, parent_name)
        parent, topic = self._find_topic(parent_name), self._find_topic(leaf)
        if parent and topic and topic.parent_id == parent.topic_id:
            return leaf
        if topic and topic.parent_id:
            # An editor may have inserted a level between the two.
            is_free = parent is not None and parent.topic_id in self._list_ancestor_ids(topic.topic_id)
        else:
            is_free = not (parent and topic and topic.topic_id in self._list_ancestor_ids(parent.topic_id))
        if is_free and not is_leaf_repeated and not self.has_path((parent_name, qualified_name)):
            return leaf
        return normalize_labels([qualified_name])[0]

    def _find_topic(self, name: str) -> KnownTopic | None:
        return self._topics.get(make_name_key(name))

    def _list_ancestor_ids(self, topic_id: int) -> list[int]:
        ancestor_ids = []
        while topic_id in self._known_parent_ids:
            ancestor_ids.append(topic_id := self._known_parent_ids[topic_id])
        return ancestor_ids


def format_path_alias(path: LabelPath) -> str:
    """Return the name under which a topic list stores a topic's path, whatever its separator was."""
    return " > ".join(path.segments)


def _split_labels(locations: Mapping[str, str], syntax: PathSyntax) -> Iterator[tuple[str, LabelPath]]:
    for name, location in locations.items() if syntax.separator else ():
        if (segments := syntax.split_label(name)) != (name,):
            try:
                if (path := _normalize_path(LabelPath(segments))).segments:
                    yield name, path
            except RowError as error:
                raise RowError(error.cause, location) from error


def _normalize_path(path: LabelPath) -> LabelPath:
    """Raises `RowError` for a path that is too deep or has too long a segment. Blank segments are dropped."""
    if len(path.segments) > MAX_PATH_DEPTH:
        cause = _("the path “%(path)s” has too many levels; the limit is %(limit)s")
        raise RowError(cause % {"path": truncate_text(format_path_alias(path)), "limit": MAX_PATH_DEPTH})
    return LabelPath(tuple(name for segment in path.segments for name in normalize_labels([segment])))


def _list_prefixes(path: LabelPath) -> list[LabelPath]:
    segments = _normalize_path(path).segments
    return [LabelPath(segments[:length]) for length in range(1, len(segments) + 1)]

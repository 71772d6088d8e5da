"""Labels that are paths, such as "Sport > Football": their separators, and the inference of a file's separator."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from corpus.formats.limits import MAX_LABEL
from corpus.formats.record import make_name_key
from corpus.formats.validation import RowError, truncate_text
from rubricator.core.translation import gettext as _

ARROW = ">"
# In order of precedence. `ARROW` stands for every arrow. fastText joins words by "_", so "a_>_b" is one name.
PATH_SEPARATORS = {
    ARROW: re.compile(r"(?<!_)(?:-{1,2}>|=>|>+|[＞›»→])"),
    "::": re.compile("::"),
    "--": re.compile("(?<!-)--(?![->])"),  # Library of Congress subject headings
    "\\": re.compile(r"\\"),
    "/": re.compile("/"),
}
ANY_PATH_SEPARATOR = re.compile(r"[>＞›»→/\\]|::|--")
MAX_PATH_DEPTH = 32

# For a separator that also occurs in names, such as "/". A path is supported if its root recurs.
MIN_SUPPORTED_PATHS = 3
MIN_SUPPORTED_FRACTION = 0.9  # of the paths
MIN_PATH_FRACTION = 0.5  # of the labels, for the supported paths and their roots
MIN_AMBIGUOUS_FRACTION = 0.25  # the same fraction; below it, all labels stay whole

_BRACKETS = {"<": ">", "«": "»", "‹": "›", "(": ")", "[": "]"}
_QUANTITY = re.compile(r"\s*[=~+\-−$€£¥₽]*\s*\d|=")
_SPACED_SIGN = re.compile(r" \W+ ")
_ACRONYM = re.compile(r"[A-ZА-Я\d+#]{1,4}")


class KnownPaths(Protocol):
    """What a collection and the earlier files of an import say about paths."""

    separators: set[str]
    parent_keys: set[str]  # the name keys of topics and path segments that have children

    def has_path(self, segments: tuple[str, ...]) -> bool: ...

    def is_literal_name(self, name: str) -> bool: ...


@dataclass(frozen=True)
class PathSyntax:
    """How a label is split into segments. An empty `separator` keeps every label whole."""

    separator: str = ""
    # None splits at every separator. Otherwise "Age > 65" and "CI/CD" are split only after one of these name keys.
    parent_keys: Container[str] | None = None

    def split_label(self, name: str) -> tuple[str, ...]:
        if not self.separator or len(name) > MAX_PATH_DEPTH * MAX_LABEL:
            return (name,)
        pattern = PATH_SEPARATORS.get(self.separator) or re.compile(re.escape(self.separator))
        segments, start = [], 0
        for match in pattern.finditer(name):
            segment = name[start : match.start()].strip()
            if self._is_boundary(segment, pattern.split(name[match.end() :], maxsplit=1)[0]):
                segments.append(segment)
                start = match.end()
            if len(segments) > MAX_PATH_DEPTH:
                break
        segments.append(name[start:].strip())
        if not segments[0] and self.separator in ("/", "\\"):
            del segments[0]  # "/Arts/Music"
        if len(segments) > 1 and not segments[-1]:
            del segments[-1]
        return tuple(segments) if all(any(map(str.isalnum, segment)) for segment in segments) else (name,)

    def _is_boundary(self, left: str, right: str) -> bool:
        if any(left.count(opening) > left.count(closing) for opening, closing in _BRACKETS.items()):
            return False
        if self.parent_keys is None or not left or make_name_key(left) in self.parent_keys:
            return True
        is_acronym_pair = self.separator == "/" and _ACRONYM.fullmatch(left) and _ACRONYM.fullmatch(right.strip())
        return not (is_acronym_pair or _QUANTITY.match(right))


def qualify_subtopic_name(name: str, parent_name: str) -> str:
    """Return a unique name for a subtopic whose own name recurs under another parent."""
    return f"{parent_name}/{name}"


def shorten_subtopic_name(name: str, parent_name: str) -> str:
    """The inverse of `qualify_subtopic_name`. Any other name is unchanged."""
    return name.removeprefix(qualify_subtopic_name("", parent_name)) or name


def infer_path_syntax(locations: Mapping[str, str], requested_separator: str | None, known: KnownPaths) -> PathSyntax:
    """Return the syntax of the label names in `locations`, which maps each to its first row.

    Raises `RowError` if a separator may equally be part of the names, or if paths use two separators.
    """
    if requested_separator is not None:
        return PathSyntax(requested_separator.strip())
    name_keys = set(map(make_name_key, locations))
    marked_names = [name for name in locations if ANY_PATH_SEPARATOR.search(name)]
    selected, selected_example = PathSyntax(), ""
    for separator in PATH_SEPARATORS:
        names = [name for name in marked_names if len(selected.split_label(name)) == 1]
        parent_keys = known.parent_keys | _list_parent_keys(map(PathSyntax(separator, ()).split_label, names))
        syntax = PathSyntax(separator, parent_keys)
        paths = {name: segments for name in names if len(segments := syntax.split_label(name)) > 1}
        if not paths or not _are_paths(separator, paths, name_keys, locations, known, bool(selected.separator)):
            continue
        example = next(iter(paths))
        if selected.separator:
            cause = _("“%(label)s” and “%(other)s” are paths with different signs; use one sign, or choose which it is")
            message_params = {"label": truncate_text(example), "other": truncate_text(selected_example)}
            raise RowError(cause % message_params, locations[example], option="path_separator")
        selected, selected_example = syntax, example
    return selected


def _list_parent_keys(paths: Iterable[tuple[str, ...]]) -> set[str]:
    return {make_name_key(segment) for segments in paths for segment in segments[:-1]}


def _are_paths(
    separator: str,
    paths: Mapping[str, tuple[str, ...]],
    name_keys: Collection[str],
    locations: Mapping[str, str],
    known: KnownPaths,
    has_other_separator: bool,
) -> bool:
    """`paths` has the segments of the labels that contain `separator`, and `name_keys` the keys of all labels."""
    is_unambiguous = separator == ARROW or (separator == "::" and all(" :: " in name for name in paths))
    if has_other_separator and not is_unambiguous:
        return False
    if separator in known.separators or any(map(known.has_path, paths.values())):
        return True
    tails_by_root = defaultdict(set)
    for root, *tail in paths.values():
        tails_by_root[make_name_key(root)].add(tuple(map(make_name_key, tail)))
    root_keys = {key for key, tails in tails_by_root.items() if len(tails) > 1 or key in name_keys}
    supported = [name for name, segments in paths.items() if make_name_key(segments[0]) in root_keys]
    if any(map(known.is_literal_name, supported or paths)):
        return False  # the collection has these labels as whole names
    if is_unambiguous:
        is_deep = any(len(segments) > 2 for segments in paths.values())
        is_deliberate = len(paths) > 1 or all(_SPACED_SIGN.search(name) for name in paths)
        return bool(supported) or (is_deliberate and (is_deep or len(paths) > MIN_PATH_FRACTION * len(name_keys)))
    if all(name.strip().startswith(separator) for name in locations):
        return True
    fraction = (len(supported) + sum(key in name_keys for key in root_keys)) / len(name_keys)
    if len(supported) < MIN_SUPPORTED_PATHS or fraction < MIN_AMBIGUOUS_FRACTION:
        return False
    if fraction >= MIN_PATH_FRACTION and len(supported) >= MIN_SUPPORTED_FRACTION * len(paths):
        return True
    supported_names = set(supported)
    example = next((name for name in paths if name not in supported_names), supported[0])
    cause = _(
        "“%(sign)s” in “%(label)s” may separate a parent from its subtopic, or be part of the name; "
        "choose it as the sign between levels, or choose none"
    )
    raise RowError(cause % {"sign": separator, "label": truncate_text(example)}, locations[example], "path_separator")

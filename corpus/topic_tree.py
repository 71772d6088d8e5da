"""The parent links between topics, and the rules by which a subtopic implies its ancestors. It imports no Django."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import cached_property

lazy import numpy as np
lazy from scipy import sparse


class TopicTree:
    """An immutable forest of topic ids. It is false if no topic has a parent, and hashes by identity."""

    def __init__(self, parent_ids: Mapping[int, int]) -> None:
        """`parent_ids` omits the roots, and must be acyclic."""
        self.parent_ids = parent_ids

    def __bool__(self) -> bool:
        return bool(self.parent_ids)

    @cached_property
    def child_ids(self) -> Mapping[int, list[int]]:
        """By parent id; leaves are omitted."""
        child_ids = defaultdict(list)
        for topic_id, parent_id in self.parent_ids.items():
            child_ids[parent_id].append(topic_id)
        return dict(child_ids)

    def list_ancestors(self, topic_id: int) -> list[int]:
        """Return the ancestors' ids, the parent first."""
        ancestor_ids = []
        while topic_id in self.parent_ids:
            ancestor_ids.append(topic_id := self.parent_ids[topic_id])
        return ancestor_ids

    def list_subtree(self, topic_id: int) -> list[int]:
        """Return `topic_id` and its descendants, breadth first."""
        topic_ids = [topic_id]
        for member_id in topic_ids:
            topic_ids.extend(self.child_ids.get(member_id, ()))
        return topic_ids

    def list_most_specific(self, topic_ids: Collection[int]) -> list[int]:
        """Return those of `topic_ids` that are no ancestor of another, in their order."""
        ancestor_ids = {pk for topic_id in topic_ids for pk in self.list_ancestors(topic_id)}
        return [topic_id for topic_id in topic_ids if topic_id not in ancestor_ids]

    def count_most_specific(self, topic_ids: Collection[int]) -> int:
        """Return the number of topics as a user counts them: a topic with its ancestors is one."""
        return len(self.list_most_specific(topic_ids))

    def list_missing_ancestors(self, topic_ids: Collection[int]) -> list[int]:
        """Return the ancestors of `topic_ids` that are not among them."""
        ancestor_ids = dict.fromkeys(pk for topic_id in topic_ids for pk in self.list_ancestors(topic_id))
        return [pk for pk in ancestor_ids if pk not in topic_ids]

    def iter_depth_first(self, topic_ids: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Yield (id, depth) in pre-order. `topic_ids` orders the siblings, and must include all their ancestors."""
        child_ids: dict[int | None, list[int]] = defaultdict(list)
        for topic_id in topic_ids:
            child_ids[self.parent_ids.get(topic_id)].append(topic_id)
        stack = [(topic_id, 0) for topic_id in reversed(child_ids[None])]
        while stack:
            topic_id, depth = stack.pop()
            yield topic_id, depth
            stack += [(child_id, depth + 1) for child_id in reversed(child_ids[topic_id])]

    def propagate_maximum(self, scores: Mapping[int, float]) -> dict[int, float]:
        """Return `scores` with each ancestor's raised to the maximum of its subtree. Missing ancestors are added."""
        result = dict(scores)
        for topic_id, score in scores.items():
            for ancestor_id in self.list_ancestors(topic_id):
                result[ancestor_id] = max(result.get(ancestor_id, score), score)
        return result

    def select_path(self, scores: Mapping[int, float], final_ids: Container[int]) -> list[int]:
        """Return one path from a root, by greedy descent to the child with the highest score.

        `scores` must include the ancestors of its topics. The descent ends at a leaf, or at one of `final_ids`.
        """
        path: list[int] = []
        candidate_ids = [topic_id for topic_id in scores if topic_id not in self.parent_ids]
        while candidate_ids:
            path.append(topic_id := max(candidate_ids, key=scores.__getitem__))
            child_ids = () if topic_id in final_ids else self.child_ids.get(topic_id, ())
            candidate_ids = [pk for pk in child_ids if pk in scores]
        return path

    def imply_decisions(self, presence_by_topic: Mapping[int, bool], label_ids: Collection[int]) -> dict[int, bool]:
        """Return the decisions that `presence_by_topic` implies for a document with `label_ids`, by topic id.

        An addition accepts all its ancestors, and a removal rejects the labels in its subtree. A confirmation changes
        no label: it confirms the ancestors that are present. The result may contradict `presence_by_topic`.
        """
        removed_ids = {pk for pk, present in presence_by_topic.items() if not present and pk in label_ids}
        implied = {pk: False for pk in label_ids if not removed_ids.isdisjoint(self.list_ancestors(pk))}
        for topic_id, present in presence_by_topic.items():
            if present and topic_id not in implied:
                is_addition = topic_id not in label_ids
                implied |= {pk: True for pk in self.list_ancestors(topic_id) if is_addition or pk in label_ids}
        return implied


FLAT_TREE = TopicTree({})


def has_nested_labels(labels: sparse.sparray, parent_columns: np.ndarray) -> bool:
    """Whether a document has a topic and its parent. `labels` is (documents, topics) bool; a root's parent is -1."""
    child_columns = np.flatnonzero(parent_columns >= 0)
    return bool(len(child_columns) and labels[:, child_columns].multiply(labels[:, parent_columns[child_columns]]).nnz)

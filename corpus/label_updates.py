"""Requested changes to documents' labels."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LabelUpdate:
    """The requested changes to one document's labels."""

    document_id: int
    topics: Mapping[int, bool] = field(default_factory=dict)  # presence by topic id
    version: int | None = None  # the expected `Document.version`; None skips the check
    main_topic_id: int | None = None  # a topic to add and make the main topic
    no_topic: bool = False  # an unlabelled document becomes labelled even if it gains no topic
    unprompted: Container[int | None] = ()  # the topics that the ranking had not suggested
    exclusive: bool = False  # if exactly one topic is accepted, it replaces the document's other labels
    # Presence by topic id that follows from `topics` in the hierarchy. `exclusive` neither counts nor replaces these.
    implied: Mapping[int, bool] = field(default_factory=dict)

    @property
    def presence_by_topic(self) -> dict[int, bool]:
        """`topics`, with the main topic."""
        return {**self.topics, self.main_topic_id: True} if self.main_topic_id else dict(self.topics)


@dataclass(frozen=True)
class LabelPlan:
    """A fixed set of updates to apply automatically. Only their `topics` and `exclusive` are stored."""

    updates: dict[int, LabelUpdate]  # by document id
    content_ids: dict[int, int]  # by document id: the content that its update was chosen for

    def __len__(self) -> int:
        return len(self.updates)

    @property
    def topic_ids(self) -> set[int]:
        return {topic_id for update in self.updates.values() for topic_id in update.topics}

    def exclude_documents(self, document_ids: Container[int]) -> LabelPlan:
        return LabelPlan(
            {pk: update for pk, update in self.updates.items() if pk not in document_ids}, self.content_ids
        )

    def to_json(self) -> list[dict[str, Any]]:
        """Group the documents with equal updates. Equal plans give equal results."""
        groups = defaultdict(list)
        for document_id, update in sorted(self.updates.items()):
            groups[tuple(update.topics.items()), update.exclusive].append(document_id)
        return [
            {
                "topics": list(map(list, topics)),
                "exclusive": exclusive,
                "documents": document_ids,
                "contents": [self.content_ids[document_id] for document_id in document_ids],
            }
            for (topics, exclusive), document_ids in groups.items()
        ]

    @classmethod
    def from_json(cls, groups: list[dict[str, Any]]) -> LabelPlan:
        updates, content_ids = dict[int, LabelUpdate](), dict[int, int]()
        for group in groups:
            topics, exclusive = dict(group["topics"]), group["exclusive"]
            updates |= {pk: LabelUpdate(pk, topics, exclusive=exclusive) for pk in group["documents"]}
            content_ids.update(zip(group["documents"], group["contents"], strict=True))
        return cls(updates, content_ids)

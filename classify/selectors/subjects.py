"""The mapping between topics and the subject URIs of Annif's API."""

import re

from corpus.formats.record import make_name_key
from corpus.models import Collection, Topic
from corpus.selectors.imports import load_known_topics
from corpus.selectors.topics import get_canonical_topics

_URI_PATTERN = re.compile(r"https?://\S+|urn:\S+")


def get_subject_uri(topic: Topic, site_url: str) -> str:
    """A topic that has no URI as its code or name is identified by the URL of its page."""
    return _find_external_uri(topic) or site_url + topic.get_absolute_url()


def _find_external_uri(topic: Topic) -> str | None:
    return next(filter(_URI_PATTERN.fullmatch, (topic.code, topic.name)), None)


class SubjectResolver:
    """The inverse of `get_subject_uri`. It follows renames and merges."""

    def __init__(self, collection: Collection) -> None:
        self._topics = get_canonical_topics(collection)
        self._known_topics = load_known_topics(collection)

    def resolve_topic_name(self, uri: str, label: str) -> str:
        """Return the name of the topic with `uri`, or else with `label` and no other URI, or else of a new topic.

        A new topic is named by its URI, so that `suggest` returns the same one and a list of topics can rename it.
        """
        if topic := self._find_by_name(uri) or self._find_by_page_url(uri):
            return topic.name
        if (topic := self._find_by_name(label)) and not _find_external_uri(topic):
            return topic.name
        return uri.strip() or label.strip()

    def _find_by_name(self, name: str) -> Topic | None:
        known_topic = self._known_topics.get(make_name_key(name))
        return self._topics.get(known_topic.topic_id) if known_topic else None

    def _find_by_page_url(self, url: str) -> Topic | None:
        """The host is ignored, because it depends on how a client reaches the site."""
        match = re.fullmatch(r"https?://[^/]+(/.*/([0-9]{1,18})/)", url)
        if not match or not (topic := self._topics.get(topic_id := int(match[2]))):
            return None
        return topic if match[1] == Topic(pk=topic_id, collection_id=topic.collection_id).get_absolute_url() else None

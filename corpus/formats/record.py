"""The document record that readers produce and writers consume."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Split = Literal["train", "validation", "test"]

_DIRECTIONAL_MARK = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_TURKISH_LETTER = re.compile("[ğĞıİ]")  # in a name with one of these, I is the capital of ı
_TURKISH_LOWERCASE = str.maketrans("Iİ", "ıi")


@dataclass(frozen=True)
class Record:
    """One document of a file."""

    text: str
    title: str = ""
    key: str | None = None  # the file's id for the document, verbatim
    labels: tuple[str, ...] | None = None  # in the file's order; () is "no topic", None is "unlabelled"
    split: Split | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # JSON values
    location: str = field(default="", compare=False)  # for error messages: "news.csv, line 12"
    has_main_topic: bool = False  # the file marks `labels[0]` as the main topic
    automatic_labels: tuple[str, ...] = ()  # those of `labels` that nobody has read
    probabilities: dict[str, float] = field(default_factory=dict)  # by topic name, from a user's own model

    def drop_automatic_labels(self) -> Record:
        """Return the record without them. It is unlabelled if it has no other label."""
        if not self.automatic_labels:
            return self
        labels = tuple(name for name in self.labels or () if name not in self.automatic_labels)
        has_main_topic = self.has_main_topic and labels[:1] == (self.labels or ())[:1]
        return replace(self, labels=labels or None, has_main_topic=has_main_topic, automatic_labels=())


def normalize_name(name: str) -> str:
    """Return the display form of a topic name: NFC, with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def make_name_key(name: str) -> str:
    """Return the comparison key of a name, which ignores case, whitespace, directional marks and Unicode form."""
    if not name.isascii():
        name = _DIRECTIONAL_MARK.sub("", unicodedata.normalize("NFKC", name))
        name = name.translate(_TURKISH_LOWERCASE) if _TURKISH_LETTER.search(name) else name
    return normalize_name(name.casefold())

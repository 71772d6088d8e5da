"""The options of an import, stored in `Import.options`."""

from dataclasses import dataclass, field
from typing import Any

from corpus.formats.options import ReadOptions


@dataclass(frozen=True)
class ImportOptions:
    main_topic_first: bool = False
    update_labels: bool = False  # apply and log changed labels of known keys
    replace_text: bool = False  # replace the text and metadata of known keys
    read_options: ReadOptions = field(default_factory=ReadOptions)
    language: str | None = None  # an ISO 639 code; None keeps the collection's, or detects it on the first import
    label_mode: str | None = None  # a `LabelMode`; None keeps the collection's

    @property
    def overrides_known_documents(self) -> bool:
        return self.replace_text or self.update_labels

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ImportOptions:
        return cls(
            main_topic_first=data.get("main_topic_first", False),
            update_labels=data.get("update_labels", False),
            replace_text=data.get("replace_text", False),
            read_options=ReadOptions.from_json(data["reading"]),
            language=data.get("language"),
            label_mode=data.get("label_mode"),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "main_topic_first": self.main_topic_first,
            "update_labels": self.update_labels,
            "replace_text": self.replace_text,
            "reading": self.read_options.to_json(),
            "language": self.language,
            "label_mode": self.label_mode,
        }

"""The changes that a topic list would make, stored in `TopicListUpload.preview`."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _


@dataclass
class TopicListPreview:
    added_count: int = 0
    changed_count: int = 0
    unchanged_count: int = 0
    added: list[dict[str, str]] = field(default_factory=list)  # with `name`, `code`, `parent` and `guideline`
    changed: list[dict[str, Any]] = field(default_factory=list)  # the same keys; `old` has the previous values
    version: str = ""  # a digest of all the changes
    error: str = ""  # the validation error, if any

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> TopicListPreview:
        return cls(
            added_count=data.get("added_count", 0),
            changed_count=data.get("changed_count", 0),
            unchanged_count=data.get("unchanged_count", 0),
            added=data.get("added", []),
            changed=data.get("changed", []),
            version=data.get("version", ""),
            error=data.get("problem", ""),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "added_count": self.added_count,
            "changed_count": self.changed_count,
            "unchanged_count": self.unchanged_count,
            "added": self.added,
            "changed": self.changed,
            "version": self.version,
            "problem": self.error,
        }

    def list_counts(self) -> list[tuple[str, int]]:
        counts = self.added_count, self.changed_count, self.unchanged_count
        return list(zip((_("New topics"), _("Changed topics"), _("Unchanged topics")), counts, strict=True))

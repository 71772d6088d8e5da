"""The result of an import, stored in `Import.summary` and returned by the API."""

from dataclasses import dataclass

from django.utils.translation import ngettext

from rubricator.core.translation import format_thousands


@dataclass
class ImportSummary:
    """Document counts by outcome."""

    added: int = 0
    unlabelled: int = 0
    unchanged: int = 0
    relabelled: int = 0
    replaced: int = 0
    metadata_replaced: int = 0
    metadata_ignored: int = 0
    overruled: int = 0
    withdrawn: int = 0
    resplit: int = 0
    skipped: int = 0  # rows with neither a text nor a title
    with_probabilities: int = 0

    @classmethod
    def from_json(cls, data: dict[str, int]) -> ImportSummary:
        return cls(
            added=data.get("added", 0),
            unlabelled=data.get("unlabelled", 0),
            unchanged=data.get("unchanged", 0),
            relabelled=data.get("relabelled", 0),
            replaced=data.get("replaced", 0),
            metadata_replaced=data.get("metadata_replaced", 0),
            metadata_ignored=data.get("metadata_kept", 0),
            overruled=data.get("overruled", 0),
            withdrawn=data.get("withdrawn", 0),
            resplit=data.get("resplit", 0),
            skipped=data.get("skipped", 0),
            with_probabilities=data.get("with_probabilities", 0),
        )

    def to_json(self) -> dict[str, int]:
        return {
            "added": self.added,
            "unlabelled": self.unlabelled,
            "unchanged": self.unchanged,
            "relabelled": self.relabelled,
            "replaced": self.replaced,
            "metadata_replaced": self.metadata_replaced,
            "metadata_kept": self.metadata_ignored,
            "overruled": self.overruled,
            "withdrawn": self.withdrawn,
            "resplit": self.resplit,
            "skipped": self.skipped,
            "with_probabilities": self.with_probabilities,
        }

    def __str__(self) -> str:
        """Format the nonzero counts, as in "20 added, 3 of them unlabelled"."""
        messages = {
            "added": ngettext("%(count)s added", "%(count)s added", self.added),
            "unlabelled": ngettext("%(count)s of them unlabelled", "%(count)s of them unlabelled", self.unlabelled),
            "unchanged": ngettext("%(count)s already known", "%(count)s already known", self.unchanged),
            "relabelled": ngettext("%(count)s with labels updated", "%(count)s with labels updated", self.relabelled),
            "replaced": ngettext("%(count)s with text replaced", "%(count)s with text replaced", self.replaced),
            "metadata_replaced": ngettext(
                "%(count)s with metadata replaced", "%(count)s with metadata replaced", self.metadata_replaced
            ),
            "metadata_kept": ngettext(
                "%(count)s keeps its metadata, though the file has other values",
                "%(count)s keep their metadata, though the file has other values",
                self.metadata_ignored,
            ),
            "skipped": ngettext("%(count)s empty row skipped", "%(count)s empty rows skipped", self.skipped),
            "overruled": ngettext(
                "%(count)s keeps an assessor’s decision that differs from the file",
                "%(count)s keep an assessor’s decision that differs from the file",
                self.overruled,
            ),
            "withdrawn": ngettext("%(count)s stays withdrawn", "%(count)s stay withdrawn", self.withdrawn),
            "resplit": ngettext(
                "%(count)s stays in its part of the split, though the file names another",
                "%(count)s stay in their part of the split, though the file names another",
                self.resplit,
            ),
            "with_probabilities": ngettext(
                "%(count)s with your model’s probabilities",
                "%(count)s with your model’s probabilities",
                self.with_probabilities,
            ),
        }
        reported_counts = [(name, count) for name, count in self.to_json().items() if count or name == "added"]
        return ", ".join(messages[name] % {"count": format_thousands(count)} for name, count in reported_counts)

"""The documents whose exported labels may have changed after a position in the log, for incremental exports."""

import re
from dataclasses import dataclass
from datetime import UTC
from itertools import batched

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from corpus.models import Action, Collection, Decision, Document, Import, Label, Revision
from corpus.selectors.documents import load_label_names
from rubricator.core.exceptions import UserError
from rubricator.db.bulk import BATCH_SIZE, fetch_integer_columns
from rubricator.submissions.services import compute_version

START_CURSOR = "0"
_CURSOR_PATTERN = re.compile(r"([0-9]{1,18})-([0-9]{1,9})-[^-]+")  # an action's id, an import's position and a digest


@dataclass(frozen=True)
class ChangeBatch:
    document_ids: list[int]  # ascending
    next_cursor: str


def find_change_batch(collection: Collection, cursor: str) -> ChangeBatch:
    """Raises `UserError` unless `cursor` is `START_CURSOR` or an earlier `next_cursor` of this collection.

    Actions commit in the order of their ids, and each batch of a pending change appends one, so none is skipped.
    """
    start_id, start_position = _parse_cursor(collection, cursor)
    last_action = collection.actions.order_by("pk").last()
    last_import = collection.imports.exclude(position=None).order_by("position").last()
    actions = collection.actions.filter(pk__gt=start_id, pk__lte=last_action.pk if last_action else 0)
    document_ids = {pk for ids in actions.values_list("recomputed_ids", flat=True) for pk in ids or ()}
    document_ids |= _find_differing_documents(collection.imports.filter(position__gt=start_position))

    # A confirmation changes nothing that is exported, unless it replaces an automatic label or is replayed earlier.
    automatic = Decision.objects.filter(document=OuterRef("document"), action__kind=Action.Kind.AUTOMATIC)
    is_effective = ~Q(present=F("was_present")) | Q(main=True) | Q(topic=None) | Q(action__copy_of__isnull=False)
    decided = actions.filter(kind__in=Action.LABELLING_KINDS).values("pk")
    undone = actions.filter(undoes__kind__in=Action.VERIFYING_KINDS).values("undoes")
    # A renamed topic, or a merge by an earlier release, which lists no documents.
    is_unlisted = Q(kind=Action.Kind.RECOMPUTATION) | Q(kind=Action.Kind.MERGE, undo_data__isnull=True)
    for rows in (
        Decision.objects.filter(is_effective | Exists(automatic), action__in=decided),
        Decision.objects.filter(action__in=undone),
        Label.objects.filter(topic__in=actions.filter(is_unlisted, into__isnull=False).values("into")),
    ):
        document_ids.update(fetch_integer_columns(rows, "document")[0].tolist())
    return ChangeBatch(sorted(document_ids), _format_cursor(last_action, last_import))


def _find_differing_documents(imports: QuerySet[Import]) -> set[int]:
    """Return the ids of the documents whose current labels differ from the names that `imports` gave them.

    No action records that a file used a renamed or merged topic, or that a decision overrides its labels.
    """
    document_ids = set()
    for rows in (
        Document.objects.filter(imported__in=imports, source_labels__isnull=False).values_list("pk", "source_labels"),
        Revision.objects.filter(imported__in=imports, labels__isnull=False).values_list("document", "labels"),
    ):
        for batch in batched(rows, BATCH_SIZE):
            current_names = load_label_names([pk for pk, _names in batch])
            document_ids |= {pk for pk, names in batch if set(names or ()) != set(current_names[pk].values())}
    return document_ids


def _format_cursor(action: Action | None, imported: Import | None) -> str:
    """The digest of the times detects an id or a position that was used again after a backup was restored."""
    times = action and action.at, imported and imported.created_at
    digest = compute_version([time and time.astimezone(UTC).isoformat() for time in times])
    return f"{action.pk if action else 0}-{imported.position if imported else 0}-{digest[:8]}"


def _parse_cursor(collection: Collection, cursor: str) -> tuple[int, int]:
    """Return the id of the last action and the position of the last import that `cursor` covers, or 0 for none."""
    if cursor == START_CURSOR:
        return 0, 0
    if match := _CURSOR_PATTERN.fullmatch(cursor):
        action_id, position = map(int, match.groups())
        action, imported = collection.actions.filter(pk=action_id), collection.imports.filter(position=position)
        if _format_cursor(action.first(), imported.first()) == cursor:
            return action_id, position
    raise UserError(_("That cursor is not from this collection’s log. Start again from the cursor 0."))

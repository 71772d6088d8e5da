"""A collection's language: validation of codes, detection, and the state of a change."""

import random

from django.db.models.functions import Left
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from corpus.formats.validation import truncate_text
from corpus.models import Collection, Content, Import
from corpus.selectors.jobs import REINDEX_TASK, find_running_reindex_job
from rubricator.core.exceptions import UserError
from rubricator.db.bulk import fetch_integer_columns
lazy from corpus.text.languages.detection import detect_language
lazy from corpus.text.languages.registry import get_language_name, list_languages, normalize_language_code

SAMPLE_SIZE = 200  # documents
SAMPLE_TEXT_LENGTH = 500  # characters
_LANGUAGE_INDEPENDENT_VERSION = 1  # this analyzer version had no language, so none was detected


class TextSampler:
    """A uniform reservoir sample of a stream of documents. Equal streams give equal samples."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._seen_count = 0
        self._random = random.Random(0)
        self._language: str | None = None  # of the present `_texts`

    def add_document(self, title: str, text: str) -> None:
        self._seen_count, self._language = self._seen_count + 1, None
        if len(self._texts) < SAMPLE_SIZE:
            self._texts.append(_join_sample_text(title, text))
        elif (index := int(self._random.random() * self._seen_count)) < SAMPLE_SIZE:
            self._texts[index] = _join_sample_text(title, text)

    def detect_language(self) -> str:
        self._language = self._language or detect_language(self._texts)
        return self._language


def parse_language(code: str) -> str:
    """Return the ISO 639 code for a language tag such as "de-AT" or "deu", or raise `UserError`."""
    if language := normalize_language_code(code):
        return language
    message = _("“%(code)s” is not a known language code. Give an ISO 639 code, such as de, zh or ar.")
    raise UserError(message % {"code": truncate_text(code)})


def format_language(code: str) -> str:
    """Return the language's name in the active interface language."""
    return get_language_name(code, (get_language() or "en").partition("-")[0])


def list_language_choices(*extra_codes: str) -> list[tuple[str, str]]:
    """Return (code, name) for the ISO 639-1 languages and the non-empty `extra_codes`, ordered by name."""
    codes = {*(code for code in list_languages() if len(code) == 2), *filter(None, extra_codes)}
    return sorted(((code, format_language(code)) for code in codes), key=lambda choice: choice[1].casefold())


def predict_import_language(collection: Collection | None, detected_language: str) -> str:
    """Return the language after an import without that option, or "" if it remains to be detected."""
    if collection is None or is_language_undetermined(collection):
        return detected_language
    return get_target_language(collection)


def is_language_undetermined(collection: Collection) -> bool:
    """Return whether the next import detects the language: no user has chosen it, and no import is in use."""
    return not collection.language_chosen and not collection.imports.filter(state=Import.State.PUBLISHED).exists()


def resolve_language(collection: Collection) -> str:
    """Return the collection's language. If it was never chosen or detected, detect it on the stored contents."""
    if collection.language_chosen or collection.analyzer_version > _LANGUAGE_INDEPENDENT_VERSION:
        return collection.language
    contents = Content.objects.filter(imported__collection=collection)
    content_ids = fetch_integer_columns(contents.exclude(imported__state=Import.State.WITHDRAWN), "pk")[0].tolist()
    sample_ids = random.Random(0).sample(sorted(content_ids), min(SAMPLE_SIZE, len(content_ids)))
    rows = Content.objects.filter(pk__in=sample_ids).order_by("pk")
    texts = [_join_sample_text(*row) for row in rows.values_list("title", Left("text", SAMPLE_TEXT_LENGTH))]
    return detect_language(texts) if texts else collection.language


def get_target_language(collection: Collection) -> str:
    """Return the language that the collection has when its reindexing ends, or "" if it remains to be detected."""
    if job := find_running_reindex_job(collection):
        last_step = job.steps.filter(handler=REINDEX_TASK).latest("pk")
        if language := last_step.arguments["language"]:
            return language
    is_detected = collection.analyzer_version > _LANGUAGE_INDEPENDENT_VERSION
    has_language = collection.language_chosen or (is_detected and not is_language_undetermined(collection))
    return collection.language if has_language else ""


def _join_sample_text(title: str, text: str) -> str:
    return f"{title[:SAMPLE_TEXT_LENGTH]} {text[:SAMPLE_TEXT_LENGTH]}"

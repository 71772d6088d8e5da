"""Infers the label columns. An ambiguous file is rejected with the list of candidates."""

import re
from collections.abc import Collection, Mapping, Sequence

from corpus.formats import columns as names
from corpus.formats.schema_inference.profiles import ColumnProfile
from corpus.formats.validation import RowError, format_columns
from rubricator.core.translation import gettext as _

type Profiles = Mapping[str, ColumnProfile]


def _compile_words(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b")


# The patterns below are searched for in `normalize_column_name(column)`.
_TASK = _compile_words("intents? sentiment polarity emotions? genres? newsgroup интент тональность эмоция жанры?")
_LABEL_LIKE = _compile_words(
    rf"""{_TASK.pattern} \w*label\w* \w*categor\w* \w*topics? class classes classification department dept queue team
    desk spam \w*рубрик\w* \w*категори\w* класс\w* отдел подразделение очередь"""
)
_METADATA = _compile_words(
    """url link uri doi file filename path source authors? date time timestamp year month day week published created
    updated language lang comments? notes meta metadata annotator annotation from to cc sender recipients? email user
    username pages? count views likes shares retweets votes length size words version volume price age
    ссылка файл источник авторы? дата время год месяц язык комментарий примечание отправитель получатель кому от
    страниц\\w* просмотр\\w* количество цена"""
)
_GROUPING = _compile_words("type kind group key тип вид группа")  # "email type" is not an address
_MAIL_HEADER = re.compile(r"^(?:from|to|cc|sender|recipients?|отправитель|получатель|от|от кого|кому)$")
_MAIL_BODY = _compile_words("body message email mail письм[оа] сообщени[ея] обращени[ея]")
_FLAG_PREFIX = re.compile(r"^(?:is|has|have|was|can|needs?|requires?|есть|наличие|нужен|нужна|требует\w*) | flag$")
_FLAG_WORD = _compile_words(
    r"""\w{2,}[^\We]ed active urgent paid read sent done vip premium public visible valid attachments?
    \w{3,}(?:[её]н|[еа]но) срочн\w+ вложени[ея]"""
)
_INDEX = re.compile(r"column \d+|Unnamed: \d+")  # such as the index that pandas saves
_SUBJECT = ("subject", "тема")
_HEADLINE = (*_SUBJECT, "topic", "theme")
MIN_HEADLINE_COUNT = 4
MIN_COVERAGE = 0.9  # positive indicators per row


def make_ambiguous_labels_error(candidates: Sequence[str]) -> RowError:
    cause = _(
        "it is not clear whether the labels are in %(columns)s; "
        "name their column “labels”, or choose it, or choose none"
    )
    return RowError(cause % {"columns": format_columns(candidates)}, option="label_column", candidates=candidates)


def infer_label_columns(profiles: Profiles, text_column: str, known_metadata: Collection[str]) -> list[str]:
    """Return the label columns among the keys of `profiles`, or [] if the documents are unlabelled.

    `known_metadata` are columns that earlier imports kept as metadata; they never make a file ambiguous.
    """
    has_mail_headers = any(_MAIL_HEADER.search(names.normalize_column_name(column)) for column in profiles)
    is_mail = has_mail_headers or bool(_MAIL_BODY.search(names.normalize_column_name(text_column)))
    misnamed = [column for column, profile in profiles.items() if _is_misnamed(column, profile, is_mail)]
    named = names.find_label_columns([column for column in profiles if column not in misnamed])
    candidates = [
        column
        for column, profile in profiles.items()
        if column not in named and column not in known_metadata and _is_candidate(column, profile, is_mail)
    ]
    if named:
        name = names.get_column_base_name(named[0])
        is_subject = is_mail and name in _SUBJECT and named[0] not in known_metadata
        may_be_headlines = name in _SUBJECT and profiles[named[0]].may_contain_headlines
        competing = [
            column
            for column in candidates
            if is_subject
            or _is_competing_column(column, name)
            or (may_be_headlines and profiles[column].is_categorical)
        ]
        if competing or (is_subject and has_mail_headers):
            raise make_ambiguous_labels_error([*named, *competing])
        return named
    boolean_columns = [
        column
        for column, profile in profiles.items()
        if profile.is_boolean and column not in known_metadata and not _INDEX.fullmatch(column)
    ]
    others = [column for column in candidates if column not in boolean_columns]
    if len(boolean_columns) > 1:
        if _are_topic_columns(boolean_columns, others, profiles):
            return boolean_columns
        raise make_ambiguous_labels_error([*others, *boolean_columns])
    if len(candidates) == 1 and _TASK.fullmatch(names.normalize_column_name(candidates[0])):
        return candidates
    if candidates:
        raise make_ambiguous_labels_error(
            sorted(candidates, key=lambda column: not _LABEL_LIKE.search(names.normalize_column_name(column)))
        )
    return []


def map_topic_columns(columns: Sequence[str]) -> dict[str, str]:
    """Return the topic of each indicator column, without the prefix that pandas' get_dummies adds."""
    prefix = columns[0].partition("_")[0] + "_"
    is_shared = names.normalize_column_name(prefix) in names.LABEL_NAMES and all(
        column.startswith(prefix) for column in columns
    )
    return {column: column.removeprefix(prefix) if is_shared else column for column in columns}


def _is_misnamed(column: str, profile: ColumnProfile, is_mail: bool) -> bool:
    """Whether a column named like labels holds headlines or identifiers."""
    name = names.get_column_base_name(column)
    if is_mail and name in _SUBJECT:
        return not profile.is_categorical
    if name in names.LABEL_INDEX_NAMES:
        return profile.is_large and not profile.is_categorical
    return name in _HEADLINE and profile.is_free_text and profile.values.total() >= MIN_HEADLINE_COUNT


def _is_candidate(column: str, profile: ColumnProfile, is_mail: bool) -> bool:
    name = names.normalize_column_name(column)
    if not profile.item_counts or _INDEX.fullmatch(column):
        return False
    if name in _SUBJECT and is_mail:
        return profile.is_categorical or not profile.is_free_text
    if _LABEL_LIKE.search(name) or names.get_column_base_name(column) in names.LABEL_NAMES:
        return True
    if (_METADATA.search(name) and not _GROUPING.search(name)) or profile.has_dates_or_addresses:
        return False
    if profile.is_boolean:
        return True
    if profile.is_categorical:
        return profile.has_words or len(profile.item_counts) > 1
    # A small sample, or one of many topics, has few repeats.
    is_unique = profile.is_large and profile.distinct_fraction > 0.95
    return profile.has_words and not is_unique and profile.mean_word_count < 4


def _is_competing_column(column: str, label_name: str) -> bool:
    """Whether `column` is as likely to hold the labels as a column with the base name `label_name`."""
    if label_name in names.EXPLICIT_LABEL_NAMES:
        return False
    name = names.get_column_base_name(column)
    if any(label_name in group for group in names.LABEL_SYNONYMS):
        return any(name in group and label_name not in group for group in names.LABEL_SYNONYMS)
    return name not in names.LABEL_NAMES and bool(_LABEL_LIKE.search(name)) and not name.startswith(("sub", "под"))


def _are_topic_columns(boolean_columns: list[str], others: list[str], profiles: Profiles) -> bool:
    """Whether `boolean_columns` are topic indicators rather than flags. `others` are the remaining candidates."""
    normalized_names = list(map(names.normalize_column_name, boolean_columns))
    if any(map(_FLAG_PREFIX.search, normalized_names)) or any(
        _LABEL_LIKE.search(names.normalize_column_name(other)) for other in others
    ):
        return False
    if 2 * sum(bool(_FLAG_WORD.search(name)) for name in normalized_names) >= len(boolean_columns):
        return False
    positive_count = sum(profiles[column].count_booleans(True) for column in boolean_columns)
    row_count = max(
        profiles[column].count_booleans(True) + profiles[column].count_booleans(False) for column in boolean_columns
    )
    covers_rows = positive_count >= MIN_COVERAGE * row_count
    has_competing = any(profiles[other].is_categorical for other in others)
    if len(boolean_columns) > 2:
        return covers_rows or not has_competing
    return not has_competing and (covers_rows or not any(profiles[column].has_words for column in boolean_columns))

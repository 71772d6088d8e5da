"""Recognized column names for each role, mainly in English and Russian. Each tuple is in order of preference."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, product

from corpus.formats.record import Split, make_name_key

EXPORT_COLUMNS = ("id", "title", "text", "labels", "split")
AUTOMATIC_COLUMN = "automatic_labels"
MAIN_TOPIC_COLUMN = "main_topic"
PROBABILITIES_COLUMN = "pred_probs"
PROBABILITIES_KEY = "\0pred_probs"  # that column in the metadata of an exported record; no stored key has a NUL
TOPIC_PARENTS_COLUMN = "topic_parents"
TOPIC_COLUMNS = ("name", "parent", "guideline", "id")  # of an exported list of topics
METADATA_PREFIX = "metadata."  # distinguishes a metadata column from an export column of the same name


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


ID_NAMES = _split_names(
    """id, doc id, document id, docid, article id, text id, news id, post id, paper id, record id, item id, uid, uuid,
    guid, identifier, ид, идентификатор, id документа, идентификатор документа, номер документа, код документа,
    номер, код, key, number, no, no п п"""  # NFKC turns № into No
)
TITLE_NAMES = _split_names(
    """title, headline, heading, document title, article title, заголовок, заглавие, название, наименование,
    заголовок документа, название документа, заголовок статьи, название статьи, заголовок новости, name"""
)
TEXT_NAMES = _split_names(
    """text, текст, full text, fulltext, полный текст, document text, article text, news text, body text, raw text,
    текст документа, текст статьи, текст новости, текст сообщения, текст обращения, текст отзыва, texts, тексты, body,
    content, contents, содержание, содержимое, abstract, аннотация, реферат, article, статья, document, документ,
    message, сообщение, обращение, review, review text, отзыв, comment text, sentence, tweet, post, новость,
    description, описание, summary, data, текст письма, тело письма, texte, texto, tekst, inhalt, treść, 文本, 正文,
    内容"""
)
PLURAL_LABEL_NAMES = _split_names(
    """labels, метки, topics, рубрики, темы, categories, категории, classes, классы, subjects, тематики, разделы, cats,
    tags, теги, тэги, label ids, category ids, topic ids"""
)
# These are label columns regardless of the other columns.
EXPLICIT_LABEL_NAMES = _split_names(
    """labels, label text, label name, label names, label, метки, метка, gold label, gold labels, true label,
    true labels, class label, class labels"""
)
# Groups of synonyms. A file with columns from two groups is ambiguous.
LABEL_SYNONYMS = (
    _split_names("topics, topic, topic name, topic names, topic label"),
    _split_names("рубрики, рубрика, название рубрики"),
    _split_names(
        """categories, category, категории, категория, category name, category names, category label,
        название категории, kategorie, kategoria, catégorie, categoría, categoria, 类别, 分类"""
    ),
    _split_names("classes, class, классы, класс, class name, название класса"),
)
# These also have other meanings, such as the subject of an e-mail.
WEAK_LABEL_NAMES = _split_names(
    """темы, тема, тематики, тематика, subjects, subject headings, subject uris, rubrics, rubric, themes, theme, cats,
    разделы, раздел, section, target, tags, tag, теги, тэги, тег, 标签, subject"""
)
LABEL_INDEX_NAMES = (
    *map(
        " ".join,
        product(_split_names("label, class, category, topic"), _split_names("index, idx, id, ids, code, number, num")),
    ),
    *map(
        " ".join,
        product(_split_names("код, номер, индекс, id"), _split_names("метки, класса, категории, рубрики, темы")),
    ),
)
LABEL_NAMES = (*EXPLICIT_LABEL_NAMES, *chain.from_iterable(LABEL_SYNONYMS), *WEAK_LABEL_NAMES, *LABEL_INDEX_NAMES)
SPLIT_NAMES = _split_names("split, выборка, subset, partition, set")

SPLIT_BY_VALUE: dict[str, Split] = {
    **dict.fromkeys(_split_names("train, training, обучение, обучающая"), "train"),
    **dict.fromkeys(_split_names("validation, valid, val, dev, валидация, валидационная"), "validation"),
    **dict.fromkeys(_split_names("test, testing, тест, тестовая"), "test"),
}

# Values of a split column that assign no split.
NO_SPLIT_VALUES = _split_names("unsupervised, unlabeled, unlabelled")

# Positional names: ours for a headerless table, and the defaults of pandas, R and Spark.
POSITIONAL_NAME = re.compile(r"(?:column ?|col_?|_c|v|x|unnamed: )?\d+", re.IGNORECASE)

_LANGUAGE_COLUMN = re.compile(
    r"(?:pref)?label[_ @](?!id$|uri$|url$|key$)([a-z]{2,3}(?:[-_][a-z]{2,4})?)", re.IGNORECASE
)

# Ordinals and qualifiers, removed for the base name: "label 2" gives "label", and "main topic" gives "topic".
_ORDINAL = re.compile(
    r"\b(?:main|primary|secondary|additional|other|extra|first|second|third|доп|no"
    r"|(?:основн|главн|дополнительн|перв|втор|треть)\w{1,2})\b|\d+"
)


@lru_cache(maxsize=4096)
def normalize_column_name(column: str) -> str:
    """Return the comparison key of a column name. It is equal for Doc_ID, docId and “doc id:”."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return " ".join(re.findall(r"[^\W_]+", make_name_key(spaced)))


@lru_cache(maxsize=4096)
def get_column_base_name(column: str) -> str:
    """Return the normalized name without ordinals and qualifiers."""
    return " ".join(_ORDINAL.sub(" ", normalize_column_name(column)).split())


def find_column(names: Sequence[str], columns: Iterable[str]) -> str | None:
    """Return the column that matches the earliest of `names`, or None."""
    by_name = {normalize_column_name(column): column for column in reversed(list(columns))}
    return next((by_name[name] for name in names if name in by_name), None)


def find_label_columns(columns: Sequence[str]) -> list[str]:
    """Return all columns with the base name that is earliest in `LABEL_NAMES`."""
    base_names = {column: get_column_base_name(column) for column in columns}
    present = set(base_names.values())
    name = next((name for name in LABEL_NAMES if name in present), None)
    return [column for column in columns if base_names[column] == name]


def infer_file_splits(paths: Sequence[str]) -> list[Split | None]:
    """Return the split that each path names, as in "news_train.csv".

    All are None unless the paths name both a train split and another one: a lone "test.csv" is not a test split.
    """
    splits_by_path = [
        [
            SPLIT_BY_VALUE[word]
            for word in re.findall(r"[^\W\d_]+", normalize_column_name(path))
            if word in SPLIT_BY_VALUE
        ]
        for path in paths
    ]
    splits = [path_splits[-1] if path_splits else None for path_splits in splits_by_path]
    return splits if "train" in splits and {"test", "validation"} & set(splits) else [None] * len(paths)


def list_language_columns(columns: Iterable[str], language: str) -> list[str]:
    """Return Annif's `label_fi`-style columns, with `language` first, then English and Russian."""
    tags = {column: match[1].lower() for column in columns if (match := _LANGUAGE_COLUMN.fullmatch(column.strip()))}
    return sorted(tags, key=lambda column: [tags[column] != preferred for preferred in (language, "en", "ru")])

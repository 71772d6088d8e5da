"""The dialects by name. To add one, subclass `Dialect` in a new module and list it here."""

from typing import Any

from formulas.dialects.base import Dialect
from formulas.dialects.fts5 import Fts5Dialect
from formulas.dialects.lucene import LuceneDialect
from formulas.dialects.opensearch import OpenSearchDialect
from formulas.dialects.postgresql import PostgresqlDialect

_DIALECTS: list[Dialect[Any]] = [Fts5Dialect(), PostgresqlDialect(), OpenSearchDialect(), LuceneDialect()]
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}

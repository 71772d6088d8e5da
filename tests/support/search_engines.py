"""Real search engines, set up by the listings of docs/search-engines.md. Documents are identified by their row."""

import json
import os
from contextlib import closing, contextmanager
from uuid import uuid4

import psycopg
import requests

from tests.docs.manual import ROOT, Page

LISTINGS = {block.file: block.text for block in Page(ROOT / "docs/search-engines.md").blocks}
URL_VARIABLES = {"postgresql": "TEST_DATABASE_URL"} | dict.fromkeys(["opensearch", "lucene"], "TEST_OPENSEARCH_URL")
MAX_HITS = 50_000


def is_engine_available(dialect_name):
    return dialect_name not in URL_VARIABLES or bool(os.environ.get(URL_VARIABLES[dialect_name]))


def open_engine(dialect_name, documents):
    """A context manager that indexes (title, text) pairs, and yields a function from a query to a set of rows."""
    if dialect_name == "fts5":
        return _open_fts5(documents)
    url = os.environ[URL_VARIABLES[dialect_name]]
    if dialect_name == "postgresql":
        return _open_postgresql(url, documents)
    return _open_opensearch(url, documents)


@contextmanager
def _open_fts5(documents):
    listing = {}
    exec(LISTINGS["fts5_index.py"], listing)
    with closing(listing["database"]):
        for row, document in enumerate(documents):
            listing["add_document"](row, *document)
        yield lambda query: set(listing["search_documents"](query))


@contextmanager
def _open_postgresql(url, documents):
    schema = f"search_{uuid4().hex}"
    with closing(psycopg.connect(url, prepare_threshold=None)) as connection:  # closing rolls everything back
        connection.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        connection.execute(LISTINGS["postgresql_index.sql"])
        rows = [(str(row), *document) for row, document in enumerate(documents)]
        connection.cursor().executemany("INSERT INTO documents VALUES (%s, %s, %s)", rows)

        def search_documents(query):
            with connection.transaction():
                sql = "SELECT id FROM documents WHERE words @@ to_tsquery('simple', %s)"
                return {int(key) for (key,) in connection.execute(sql, [query])}

        yield search_documents


@contextmanager
def _open_opensearch(url, documents):
    index_url = f"{url}/{uuid4().hex}"
    session = requests.Session()
    session.trust_env = False  # ignores any proxy

    def send_request(method, path="", **arguments):
        headers = {"Content-Type": "application/json"}
        response = session.request(method, index_url + path, headers=headers, timeout=300, **arguments)
        assert response.ok, response.text[:2000]
        assert "Warning" not in response.headers, response.headers["Warning"]
        return response.json()

    def search_documents(query):
        body = {"query": {"query_string": {"query": query}} if isinstance(query, str) else query}
        result = send_request("POST", "/_search", json=body | {"size": len(documents), "_source": False})
        return {int(hit["_id"]) for hit in result["hits"]["hits"]}

    with session:
        send_request("PUT", data=LISTINGS["opensearch_index.json"].encode())
        try:
            send_request("PUT", "/_settings", json={"max_result_window": MAX_HITS})
            lines = (
                json.dumps(line) + "\n"
                for row, (title, text) in enumerate(documents)
                for line in ({"index": {"_id": row}}, {"title": title, "text": text})
            )
            assert not send_request("POST", "/_bulk?refresh=true", data="".join(lines))["errors"]
            yield search_documents
        finally:
            send_request("DELETE")

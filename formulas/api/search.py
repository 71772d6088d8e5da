"""API operation that lists and searches documents."""

from typing import Any

from django.http import HttpRequest
from ninja import Query, Router

from corpus.api.common import SafeText, get_authorized_collection
from corpus.api.documents import DocumentOut, serialize_document
from corpus.models import Document, Role
from formulas.selectors.search import find_query_ids
from rubricator.api.common import Page, Paging, PathId, build_response_schemas

router = Router(tags=["Review"])


@router.get(
    "/{collection_id}/documents",
    response=build_response_schemas(Page[DocumentOut]),
    operation_id="rubricator_api_reviewing_list_documents",
    summary="List Documents",
    url_name="list_documents",
)
def list_documents(
    request: HttpRequest, collection_id: PathId, page: Query[Paging], id: SafeText | None = None, q: SafeText = ""
) -> Any:
    """The documents in use, or the one with this id. `q` is a search, such as `oil and desk:London`."""
    collection = get_authorized_collection(request, collection_id, Role.ASSESSOR)
    documents = Document.objects.in_use(collection).with_text_and_labels().order_by("pk")
    if id is not None and not q:
        return page.paginate(documents.filter(key=id), lambda rows: map(serialize_document, rows))
    # Paginate the cached ids: with SQL's OFFSET, the database would read every preceding document.
    document_ids = find_query_ids(collection, q)
    if id is not None:
        document_ids = document_ids[document_ids == documents.filter(key=id).values_list("pk", flat=True).first()]
    return page.paginate(document_ids, lambda page_ids: map(serialize_document, documents.filter(pk__in=page_ids)))

"""API operations that start an import and read its state."""

from functools import partial
from typing import Any
from uuid import uuid4

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile

from corpus.api.common import SafeText, get_authorized_collection
from corpus.api.jobs import JobOut
from corpus.formats.options import ReadOptions
from corpus.formats.readers.registry import INPUT_FORMAT_TITLES
from corpus.models import Import, LabelMode, Role
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.languages import parse_language
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import list_named_files, upload_files_once
from rubricator.api.common import PathId, build_response_schemas, get_token_user

router = Router(tags=["Collections"])


class ImportOut(Schema):
    id: int
    name: str
    state: Import.State
    job: JobOut | None
    summary: dict[str, int] = Field(description="Counts of documents, such as `added`.")


class Choices(Schema):
    """A choice that is left out is made automatically. An empty one means “none”."""

    main_topic_first: bool = False
    update_labels: bool = False
    replace_text: bool = False
    encoding: SafeText | None = None
    separator: SafeText | None = None
    label_separator: SafeText | None = None
    path_separator: SafeText | None = Field(None, description="The sign between levels, as in `Sport > Football`.")
    id_column: SafeText | None = None
    title_column: SafeText | None = None
    text_column: SafeText | None = None
    split_column: SafeText | None = None
    format: SafeText | None = Field(None, json_schema_extra={"enum": [*INPUT_FORMAT_TITLES]})
    header: bool | None = Field(None, description="Whether a table's first row names its columns.")
    label_column: SafeText | None = Field(None, description="Several are joined by commas.")
    probability_column: SafeText | None = Field(
        None,
        description="Your model's probabilities: one column, or a pattern such as `prob_*` with `*` for the topic.",
    )
    language: SafeText | None = Field(
        None, description="The collection's language, as an ISO 639 code. By default kept, or detected at first."
    )
    label_mode: LabelMode | None = Field(None, description="How many topics a document has. By default kept.")
    request_key: SafeText | None = Field(
        None, max_length=64, description="The same for a retry, which imports nothing."
    )

    def to_import_options(self) -> ImportOptions:
        read_options = ReadOptions(
            encoding=self.encoding,
            separator=self.separator,
            label_separator=self.label_separator,
            path_separator=self.path_separator,
            id_column=self.id_column,
            title_column=self.title_column,
            text_column=self.text_column,
            label_column=self.label_column,
            split_column=self.split_column,
            probability_column=self.probability_column,
            format=self.format,
            header=self.header,
        )
        language = parse_language(self.language) if self.language else None
        return ImportOptions(
            self.main_topic_first, self.update_labels, self.replace_text, read_options, language, self.label_mode
        )


@router.post(
    "/{collection_id}/imports",
    response=build_response_schemas(ImportOut, 202),
    operation_id="rubricator_api_collections_import_files",
    summary="Import Files",
    url_name="import_files",
)
def import_files(
    request: HttpRequest, collection_id: PathId, files: File[list[UploadedFile]], choices: Form[Choices]
) -> Any:
    """For admins. All the files are imported or none, by a job: ask for the import until its job has ended.

    409 means that you have sent `request_key` before, with other files or choices.
    """
    collection = get_authorized_collection(request, collection_id, Role.ADMIN)
    start = partial(start_import, options=choices.to_import_options())
    request_key = f"{collection.pk}:{choices.request_key or uuid4()}"
    import_id = upload_files_once(
        collection, get_token_user(request), list_named_files(files), request_key, choices.model_dump(), start
    )
    return Status(202, collection.imports.get(pk=import_id))


@router.get(
    "/{collection_id}/imports/{import_id}",
    response=build_response_schemas(ImportOut),
    operation_id="rubricator_api_collections_get_import",
    summary="Get Import",
    url_name="get_import",
)
def get_import(request: HttpRequest, collection_id: PathId, import_id: PathId) -> Any:
    """For admins."""
    imports = get_authorized_collection(request, collection_id, Role.ADMIN).imports
    return get_object_or_404(imports.select_related("job"), pk=import_id)

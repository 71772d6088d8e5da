"""Schemathesis hooks for `.ci/try-annif`: values that the specification cannot list, as they depend on the server."""

import zlib

import schemathesis
from hypothesis import strategies as st

TRAINED_ID, UNTRAINED_ID = "1", "2"
PROJECT_IDS = (TRAINED_ID, TRAINED_ID, UNTRAINED_ID, None)  # None keeps the generated id

schemathesis.openapi.format("vocab_languages", st.just("ru"))
schemathesis.openapi.format("bcp47", st.sampled_from(["en", "fi", "sv", "ru", "deu"]))


@schemathesis.hook
def before_call(context, case, kwargs):
    """Otherwise nearly every request would end in 404."""
    if "project_id" in (case.path_parameters or {}):
        checksum = zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())
        if project_id := PROJECT_IDS[checksum % len(PROJECT_IDS)]:
            case.path_parameters["project_id"] = project_id


@schemathesis.check
def check_server_errors(context, response, case):
    """Replaces `not_a_server_error`, which rejects the 503 that the specification gives an untrained project."""
    is_untrained = (case.path_parameters or {}).get("project_id") == UNTRAINED_ID and "/suggest" in case.path
    assert response.status_code < 500 or (response.status_code == 503 and is_untrained), "unexpected server error"

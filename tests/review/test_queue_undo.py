"""Undoing an answer after a later run has learned from it."""

import pytest
from bs4 import BeautifulSoup

from corpus.services.label_modes import set_label_mode
from tests.review.queue_client import SWAPPED_NEWS, QueueClient
from tests.support.factories import get_label_names, import_rows, train_collection


def read_question(queue):
    return queue.document_key, BeautifulSoup(queue.response.text, "html.parser").select_one("#changes").get_text()


@pytest.mark.parametrize("label_mode", ["single", "multi"])
def test_an_undo_after_a_run_displays_the_original_question(empty, assessor, signed_in, label_mode):
    import_rows(empty, SWAPPED_NEWS)
    set_label_mode(empty, label_mode)
    train_collection(empty)
    queue = QueueClient(signed_in(assessor), empty)
    expected = read_question(queue)
    queue.submit_answer()
    train_collection(empty)
    queue.undo_answer()
    assert read_question(queue) == expected

    queue = QueueClient(queue.client, empty)
    assert read_question(queue) == expected
    queue.submit_answer()
    assert get_label_names(empty, "swapped") == ["Grain"]
    assert queue.response.context["question"].run == empty.current_run

import pytest
from django.urls import reverse

from corpus.models import Topic
from corpus.selectors.labels import get_topic_sizes
from corpus.selectors.topics import search_topics
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, delete_topic, edit_topic
from rubricator.core.exceptions import UserError
from tests.support.client import read_form
from tests.support.factories import get_document, get_label_names, get_topic, import_rows


@pytest.fixture
def client(editor, signed_in):
    return signed_in(editor)


@pytest.fixture
def open_form(collection, client):
    """Open a topic's page, and return a function that submits its form later."""

    def open_form(route, topic_name, selector="main button.primary, main button.danger", **query):
        page = client.get(reverse(route, args=[collection.pk, get_topic(collection, topic_name).pk]), query)
        url, fields = read_form(page, selector)
        return lambda **values: client.post(url, fields | values)

    return open_form


def test_an_editor_sets_a_topics_name_parent_and_guideline(collection, client, open_form):
    response = open_form("topic-edit", "Grain")(name="Cereals", parent="money", guideline="Not <b>bread</b>.")
    assert get_label_names(collection, "grain-0") == ["Cereals"]
    assert get_topic(collection, "Cereals").parent.name == "Money"
    assert "Not &lt;b&gt;bread&lt;/b&gt;." in client.get(response.url).text


def test_a_rejected_edit_preserves_the_submitted_values(open_form):
    page = open_form("topic-edit", "Grain")(name="SHIPS", guideline="An hour of work")
    assert "belongs to another topic" in page.text
    assert "An hour of work" in page.text


def test_a_concurrent_edit_shows_both_guidelines_before_overwriting(collection, client, open_form):
    save_first, save_second = open_form("topic-edit", "Grain"), open_form("topic-edit", "Grain")
    assert [save_first(name="Grain", guideline="First draft").status_code for _ in range(2)] == [302, 302]
    page = save_second(name="Grain", guideline="Second draft")
    assert (page.status_code, get_topic(collection, "Grain").guideline) == (409, "First draft")
    assert "First draft" in page.text and "Second draft" in page.text
    url, fields = read_form(page, "main button.primary")
    client.post(url, fields | {"name": "Grain", "guideline": "Both drafts"})
    assert get_topic(collection, "Grain").guideline == "Both drafts"


def test_a_merged_topics_edit_form_does_not_modify_the_merge_target(collection, open_form):
    edit_topic(get_topic(collection, "Money"), name="Money", guideline="Banks", parent=None)
    submit_form = open_form("topic-edit", "Grain")
    merge_topics(get_topic(collection, "Grain"), get_topic(collection, "Money"), None)
    page = submit_form(name="Grain", guideline="An hour of work")
    assert page.status_code == 409
    assert "Grain has been merged into Money" in page.text and "An hour of work" in page.text
    assert (get_topic(collection, "Money").name, get_topic(collection, "Money").guideline) == ("Money", "Banks")


@pytest.mark.parametrize("pair", [("Grain", "Money"), ("Ships", "Money"), ("Money", "Grain"), ("Money", "Ships")])
def test_a_merge_confirmation_is_stale_after_another_merge_of_either_topic(collection, open_form, pair):
    submit_merge = open_form("topic-merge", "Grain", name="Ships")
    merge_topics(*(get_topic(collection, name) for name in pair), None)
    assert submit_merge().status_code == 409
    assert Topic.objects.in_use(collection).count() == 2


def test_a_repeated_request_creates_one_topic(collection, client):
    url, fields = reverse("topic-new", args=[collection.pk]), {"name": "Rain", "request_key": "one"}
    assert client.post(url, fields).url == client.post(url, fields).url
    assert client.post(url, fields | {"name": "Snow"}).status_code == 409


def test_only_an_unused_topic_is_deleted_and_reuse_restores_it(collection, editor, open_form):
    import_rows(collection, [{"id": "new", "text": "Rain", "labels": ["Wether"]}])
    misspelled_topic = get_topic(collection, "Wether")
    edit_topic(misspelled_topic, name="Wether", guideline="Rain and snow", parent=get_topic(collection, "Money"))
    edit_topic(get_topic(collection, "Ships"), name="Ships", guideline="", parent=misspelled_topic)
    assert open_form("topic-edit", "Wether", "button.danger")().status_code == 409

    removal = record_decisions(
        collection, editor, [LabelUpdate(get_document(collection, "new").pk, {misspelled_topic.pk: False})]
    )
    assert open_form("topic-edit", "Wether", "button.danger")().status_code == 302
    import_rows(collection, [{"id": "new", "text": "Rain", "labels": ["Wether"]}])
    assert misspelled_topic not in Topic.objects.in_use(collection)
    assert get_topic(collection, "Ships").parent.name == "Money"

    undo_action(removal, editor)
    assert (get_label_names(collection, "new"), get_topic(collection, "Wether").guideline) == (
        ["Wether"],
        "Rain and snow",
    )


def test_a_deleted_topics_name_can_be_reused(collection):
    for name in ("Rain", "Snow"):
        delete_topic(create_topic(collection, name), None)
    edit_topic(get_topic(collection, "Grain"), name="Rain", guideline="", parent=None)
    assert get_topic(collection, "Rain") == get_topic(collection, "Grain")
    assert create_topic(collection, "Snow") in Topic.objects.in_use(collection)


def test_parents_cannot_form_a_cycle(collection):
    grain, ships = get_topic(collection, "Grain"), get_topic(collection, "Ships")
    edit_topic(grain, name="Grain", guideline="", parent=ships)
    with pytest.raises(UserError, match="under itself"):
        edit_topic(ships, name="Ships", guideline="", parent=grain)


def test_a_parent_can_be_merged_into_its_child(collection):
    grain, ships = get_topic(collection, "Grain"), get_topic(collection, "Ships")
    edit_topic(grain, name="Grain", guideline="", parent=ships)
    merge_topics(ships, grain, None)
    assert get_topic(collection, "Grain").parent is None
    assert get_topic_sizes(collection)[grain.pk] == 41


def test_a_merge_requires_confirmation_and_old_urls_redirect(collection, client, open_form):
    ships = get_topic(collection, "Ships")
    assert "20 documents" in client.get(reverse("topic-merge", args=[collection.pk, ships.pk]), {"name": "Grain"}).text
    submit_merge = open_form("topic-merge", "Ships", name="Grain")
    assert get_label_names(collection, "ships-0") == ["Ships"]
    assert submit_merge().url == submit_merge().url
    assert get_label_names(collection, "ships-0") == ["Grain"]
    assert client.get(ships.get_absolute_url()).url == get_topic(collection, "Grain").get_absolute_url()


def test_a_topic_cannot_be_created_twice_or_merged_with_itself(collection):
    with pytest.raises(UserError, match="belongs to"):
        create_topic(collection, "grain ")
    with pytest.raises(UserError, match="two different"):
        merge_topics(get_topic(collection, "Grain"), get_topic(collection, "Grain"), None)


def test_topic_search_folds_cyrillic_case_and_ranks_the_closest_name_first(empty):
    for name in ("Речной флот", "Флотилия", "Флот", "Зерно"):
        create_topic(empty, name)
    assert [topic.name for topic in search_topics(empty, "ФЛОТ", 10)] == ["Флот", "Флотилия", "Речной флот"]
    assert search_topics(empty, "%", 10) == []

"""Test-client drivers for the review page and for reverts."""

from uuid import uuid4

from django.urls import reverse

from tests.support.factories import NEWS, get_document, run_queued_steps

HTMX_HEADERS = {"HX-Request": "true"}
MISLABELLED_KEYS = {"missing", "spurious"}
# A single-label collection with one mislabelled document.
SWAPPED_NEWS = [
    *(row for row in NEWS if row["id"] not in MISLABELLED_KEYS),
    {"id": "swapped", "text": "Farmers harvest wheat and barley.", "labels": ["Ships"], "split": "train"},
]


class QueueClient:
    """One user's session on the review page. `response` is the last one received."""

    def __init__(self, client, collection, **query):
        self.client, self.collection, self.query = client, collection, query
        self.response = client.get(reverse("review", args=[collection.pk]), query)

    @property
    def document_key(self):
        return self.response.context["document"].key if "document" in self.response.context else None

    def build_form(self, operation="apply", **fields):
        question = self.response.context["question"]
        defaults_by_topic = {change.topic.pk: change.is_default for change in question.suggestions}
        if question.is_single_label and "changed" not in fields:
            chosen_ids = [option.topic.pk for option in self.response.context["options"] if option.is_selected]
            fields = {"choosing": True, "chosen": chosen_ids} | fields
        return {
            "do": operation,
            "version": question.document.version,
            "request_key": uuid4().hex,
            "run": self.response.context["collection"].current_run_id,
            "check": question.double_check.pk if question.double_check else "",
            "asked": list(defaults_by_topic),
            "changed": [topic_id for topic_id, is_default in defaults_by_topic.items() if is_default],
        } | fields

    def submit_answer(self, operation="apply", **fields):
        key = self.document_key
        self.post_answer(key, self.build_form(operation, **fields))
        return key

    def post_answer(self, key, form):
        self._post("review-answer", form, get_document(self.collection, key).pk)

    def undo_answer(self, **fields):
        self._post("review-undo", {"turn": self.response.context["last_event"].pk} | fields)

    def _post(self, name, form, *ids):
        url = reverse(name, args=[self.collection.pk, *ids])
        self.response = self.client.post(url, form, headers=HTMX_HEADERS, query_params=self.query)


def revert_user(client, collection, user):
    url = reverse("log-revert", args=[collection.pk], query={"user": user.pk})
    preview = client.get(url).context["preview"]
    client.post(url, {"last": preview.last_action_id, "version": preview.version})
    run_queued_steps()


def undo_last_revert(client, collection):
    client.post(reverse("log-revert-undo", args=[collection.pk, collection.reverts.latest("pk").pk]))
    run_queued_steps()

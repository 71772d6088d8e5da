"""Requests to the page of a topic proposal."""

from django.urls import reverse

from review.models.topic_proposals import TopicProposal
from tests.support.factories import NEWS, run_queued_steps

# `NEWS` with Grain and Ships merged into Cargo, and without its two wrong labels.
CARGO_ROWS = [row | {"labels": ["Money"] if row["labels"] == ["Money"] else ["Cargo"]} for row in NEWS[:60]]


def propose_topics(client, collection, topic=None, **data):
    """Start a proposal, run its job and return it."""
    url = (
        reverse("topic-split", args=[collection.pk, topic.pk])
        if topic
        else reverse("topic-proposal", args=[collection.pk])
    )
    client.post(url, data)
    run_queued_steps()
    return TopicProposal.objects.latest("pk")


def build_form(proposal, formulas_by_name=None, **data):
    """The fields of the draft's form. By default the entries are the stored ones."""
    proposal.refresh_from_db()
    entries = proposal.entries if formulas_by_name is None else formulas_by_name.items()
    names, formulas = [name for name, _formula in entries], [formula for _name, formula in entries]
    return {"version": proposal.version, "name": names, "formula": formulas, **data}


def submit_draft(client, proposal, formulas_by_name=None, **data):
    response = client.post(proposal.get_absolute_url(), build_form(proposal, formulas_by_name, **data), follow=True)
    proposal.refresh_from_db()
    return response

"""Proposing topics, and splitting a topic."""

from review.models.topic_proposals import TopicProposal
from tests.support.proposals import build_form
lazy from tests.support.routes import finish_jobs

ROUTES_BY_MINIMUM_USER = {"editor": "topic-proposal topic-split topic-proposal-edit topic-proposal-preview"}


def create_url_ids(collection, author):
    return {"proposal_id": TopicProposal.objects.create(collection=collection, created_by=author).pk}


def visit_routes(walker):
    """Start a split of the current topic, go back to its draft, and discard it."""
    walker.get("topic-proposal")
    walker.get("topic-split", walker.topic.pk)
    walker.post("topic-split (start)", walker.topic.pk, cluster_count=2)
    finish_jobs()
    proposal = TopicProposal.objects.latest("pk")
    walker.get("topic-proposal-edit", proposal.pk)
    form = build_form(proposal, {"Первая часть": "the", "Вторая часть": "not the"}, keeps_parent="on")
    walker.post_partial("topic-proposal-preview", proposal.pk, **form)
    walker.post("topic-proposal-edit (split)", proposal.pk, accept="", **form)
    walker.get("topic-proposal-edit (status)", proposal.pk)
    walker.post("topic-proposal-edit (undo)", proposal.pk, **build_form(proposal, undo=""))
    walker.post("topic-proposal-edit (discard)", proposal.pk, **build_form(proposal, discard=""))

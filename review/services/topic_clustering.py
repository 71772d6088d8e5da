"""The job step that fills a proposal with clusters. It needs no run, and works without the embedding model."""

from collections.abc import Container

from django.conf import settings
from django.utils.translation import gettext as _

from classify.estimators.static_embeddings.model import StaticModel
from classify.estimators.static_embeddings.registry import choose_hub_model
from classify.selectors.static_embeddings import load_configured_model
from classify.services.failures import capture_step_error
from classify.services.progress import EtaReporter
from classify.services.static_embeddings import DOWNLOAD_ACTIVITY
from corpus.formats.record import make_name_key
from corpus.selectors.labels import get_current_labels
from formulas.language.printer import to_text
from review.clustering.proposals import Cluster, propose_topics
from review.models.topic_proposals import MAX_NAME_LENGTH, ProposedTopic, TopicProposal
from review.selectors.topic_proposals import get_name_owners, select_members
from rubricator.core.exceptions import UserError
from rubricator.environment import EMBEDDINGS_OFF
from rubricator.jobs.leases import StepLease


def store_proposed_topics(lease: StepLease, proposal_id: int, cluster_count: int | None) -> None:
    proposals = TopicProposal.objects.filter(pk=proposal_id, job=lease.step.job_id)
    if not (proposal := proposals.select_related("collection", "topic").first()):
        return
    labels = get_current_labels(proposal.collection)
    model, embedding_error = _load_model(lease, labels.document_set.language)
    clusters = propose_topics(
        labels.document_set.index,
        select_members(labels, proposal.topic),
        model.embed_words if model else None,
        cluster_count,
        is_split=proposal.topic is not None,
        report_progress=lease.report_progress,
    )
    if not clusters:
        raise UserError(_("No words set groups of these documents apart. You can still write the formulas yourself."))
    used_keys, entries = set(get_name_owners(proposal.collection)), []
    for cluster in clusters:
        entries.append(ProposedTopic(_choose_name(cluster, used_keys), to_text(cluster.formula)))
        used_keys.add(make_name_key(entries[-1].name))
    with lease.final_transaction():
        proposal.collection.lock()
        if proposal := proposals.first():
            proposal.set_entries(entries)
            proposal.embedding_error = embedding_error
            proposal.save_new_version()


def _load_model(lease: StepLease, language: str) -> tuple[StaticModel | None, str]:
    """Return the model or None, and the message of the error that prevented loading it."""
    model = None

    def load_model() -> None:
        nonlocal model
        model = load_configured_model(choose_hub_model(language), EtaReporter(lease, DOWNLOAD_ACTIVITY))

    error = "" if settings.EMBEDDINGS == EMBEDDINGS_OFF else capture_step_error(lease, load_model)
    return model, error


def _choose_name(cluster: Cluster, used_keys: Container[str]) -> str:
    """Return the shortest unused name from the cluster's keywords, or "" if all are used."""
    lengths = range(min(cluster.name_length, len(cluster.keywords)), len(cluster.keywords) + 1)
    names = (" & ".join(cluster.keywords[:length])[:MAX_NAME_LENGTH] for length in lengths)
    return next((name for name in names if make_name_key(name) not in used_keys), "")

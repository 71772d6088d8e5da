from review.models.queues import Assignment, DoubleCheck, ReviewEvent, ReviewSettings
from review.models.ranking import ListingAnswer, RankingState, SuspectListing
from review.models.reports import Audit, AuditItem, AuditStratum, HeldOut, Prediction
from review.models.reverts import Revert
from review.models.sample_checks import SampleCheck, SampleItem
from review.models.tasks import ReviewTask, SavedFilter
from review.models.topic_proposals import TopicProposal

__all__ = [
    "Assignment",
    "Audit",
    "AuditItem",
    "AuditStratum",
    "DoubleCheck",
    "HeldOut",
    "ListingAnswer",
    "Prediction",
    "RankingState",
    "Revert",
    "ReviewEvent",
    "ReviewSettings",
    "ReviewTask",
    "SampleCheck",
    "SampleItem",
    "SavedFilter",
    "SuspectListing",
    "TopicProposal",
]

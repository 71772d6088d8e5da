from corpus.models.blobs import Blob, Chunk
from corpus.models.collections import Collection, CollectionSettings, LabelMode, Membership, Role
from corpus.models.documents import Content, Document, Import, Revision
from corpus.models.labels import (
    Action,
    AutomaticRemoval,
    Decision,
    Label,
    PendingChange,
    StoredLabelPlan,
    Topic,
    TopicName,
    Verification,
)
from corpus.models.runs import Quality, Run
from corpus.models.segments import SegmentIndex
from corpus.models.thesauri import Addition, AttachedThesaurus
from corpus.models.topic_lists import TopicListUpload

__all__ = [
    "Action",
    "Addition",
    "AttachedThesaurus",
    "AutomaticRemoval",
    "Blob",
    "Chunk",
    "Collection",
    "CollectionSettings",
    "Content",
    "Decision",
    "Document",
    "Import",
    "Label",
    "LabelMode",
    "Membership",
    "PendingChange",
    "Quality",
    "Revision",
    "Role",
    "Run",
    "SegmentIndex",
    "StoredLabelPlan",
    "Topic",
    "TopicListUpload",
    "TopicName",
    "Verification",
]

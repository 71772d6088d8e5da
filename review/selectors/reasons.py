"""The reasons for suggested changes that come from the topics' formulas."""

from collections.abc import Sequence
from dataclasses import dataclass

from corpus.models import Collection, Document
from corpus.selectors.thesaurus import get_thesaurus
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.selectors.formulas import TopicFormula, list_active_formulas
from formulas.selectors.highlights import get_document_index
from review.formula_reasons import FormulaReason, explain_formula
from review.schemas import SuggestedChange, Suspect
from review.selectors.suspects import get_suspect


@dataclass
class ExplainedChange:
    change: SuggestedChange
    active_formula: TopicFormula
    formula_reason: FormulaReason


def explain_changes(
    document: Document,
    changes: Sequence[SuggestedChange],
    formulas: Sequence[TopicFormula],
    thesaurus: Thesaurus | None,
) -> list[ExplainedChange]:
    """`formulas` starts with the formula of each change's topic."""
    index = get_document_index(document)
    return [
        ExplainedChange(change, active_formula, explain_formula(active_formula.formula, index, thesaurus))
        for change, active_formula in zip(changes, formulas, strict=False)
    ]


def list_reason_sentences(collection: Collection, suspect: Suspect) -> list[list[str]]:
    """Return the reasons that the review page gives for each of the suspect's changes, as plain text."""
    document = Document.objects.select_related("content", "collection").get(pk=suspect.document_id)
    reasons_by_topic = {change.topic: change.reasons for change in get_suspect(collection, document).changes}
    formulas = list_active_formulas(collection, [change.topic for change in suspect.changes])
    return [
        [*explained.formula_reason.format_sentences(), *reasons_by_topic.get(explained.change.topic, [])]
        for explained in explain_changes(document, suspect.changes, formulas, get_thesaurus(collection))
    ]

"""Sentences that several commands print."""

lazy from review.reports.remaining_errors import RemainingErrors
lazy from review.selectors.outlook import QueueOutlook


def describe_remaining_errors(remaining: RemainingErrors | None, outlook: QueueOutlook | None) -> str:
    sentences = [f"Suspects that are likelier wrong than right: {outlook.likely_error_count}."] if outlook else []
    if remaining is None:
        sentences.append("To measure how many errors are left, start a blind audit on the site's Report page.")
    else:
        sentences += [remaining.result.summary, remaining.staleness_note]
    return " ".join(sentences).strip()

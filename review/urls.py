from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from django.urls import path

from review.views import (
    audit,
    bulk,
    document,
    duplicates,
    exports,
    log,
    overview,
    patterns,
    queue,
    report,
    runs,
    settings,
    team,
    topic,
)

urlpatterns = [
    path("", overview.show_overview, name="overview"),
    path("errors/", overview.show_likely_errors, name="overview-errors"),
    path("overlaps/", overview.show_overlaps, name="overlaps"),
    path("patterns/", patterns.list_patterns, name="patterns"),
    path("pattern/", patterns.show_pattern, name="pattern"),
    path("pattern/decide/", patterns.decide_pattern_documents, name="pattern-decide"),
    path("pattern/undo/", patterns.undo_pattern_decision, name="pattern-undo"),
    path("review/", queue.show_queue, name="review"),
    path("review/counts/", queue.show_queue_sizes, name="review-counts"),
    path("review/undo/", queue.undo_answer, name="review-undo"),
    path("review/documents/<int:document_id>/", queue.answer_question, name="review-answer"),
    path("review/topics/<int:topic_id>/", bulk.show_topic_suspects, name="review-list"),
    path("review/topics/<int:topic_id>/decide/", bulk.decide_topic_suspects, name="review-list-decide"),
    path("review/topics/<int:topic_id>/undo/", bulk.undo_bulk_decision, name="review-list-undo"),
    path("review/duplicates/", duplicates.list_duplicates, name="review-duplicates"),
    path("review/duplicates/<int:document_id>/<int:other_id>/", duplicates.decide_pair, name="review-pair"),
    path(
        "review/duplicates/<int:document_id>/<int:other_id>/card/", duplicates.show_pair_card, name="review-pair-card"
    ),
    path(
        "review/duplicates/<int:document_id>/<int:other_id>/undo/",
        duplicates.undo_pair_decision,
        name="review-pair-undo",
    ),
    path("review/team/", team.show_team, name="review-team"),
    path("settings/", settings.edit_settings, name="settings"),
    path("export/", exports.list_exports, name="export"),
    path("export/file/", exports.download_export, name="export-file"),
    path("runs/", runs.list_runs, name="runs"),
    path("runs/new/", runs.start_retraining, name="retrain"),
    path("topics/<int:topic_id>/", topic.show_topic, name="topic"),
    path("topics/<int:topic_id>/more/", topic.show_next_page, name="topic-more"),
    path("topics/<int:topic_id>/documents/<int:document_id>/", topic.show_document_text, name="topic-text"),
    path("topics/<int:topic_id>/documents/<int:document_id>/decide/", topic.decide_label, name="topic-decide"),
    path("topics/<int:topic_id>/documents/<int:document_id>/undo/", topic.undo_decision, name="topic-undo"),
    path("documents/<int:document_id>/", document.show_document, name="document"),
    path("documents/<int:document_id>/decide/", document.decide_labels, name="document-decide"),
    path("documents/<int:document_id>/undo/", document.undo_decision, name="document-undo"),
    path("documents/<int:document_id>/withdraw/", document.withdraw_document, name="document-withdraw"),
    path("log/", log.show_log, name="log"),
    path("log/revert/", log.revert_user_actions, name="log-revert"),
    path("log/reverts/<int:revert_id>/undo/", log.undo_revert, name="log-revert-undo"),
    path("log/<int:action_id>/", log.show_log_entry, name="log-entry"),
    path("log/<int:action_id>/undo/", log.undo_log_entry, name="log-undo"),
    path("report/", report.show_report, name="report"),
    path("report/baseline/", report.train_baseline, name="report-baseline"),
    path("report/topics/<int:topic_id>/", report.show_topic_report, name="report-topic"),
    path("audit/", audit.show_audit, name="audit"),
    path("audit/items/<int:item_id>/", audit.answer_item, name="audit-answer"),
    path("audit/items/<int:item_id>/text/", audit.show_item_text, name="audit-text"),
    path("audit/items/<int:item_id>/undo/", audit.undo_item_answer, name="audit-undo"),
    path("audits/new/", audit.start_new_audit, name="audit-start"),
    path("audits/forecast/", audit.show_audit_forecast, name="audit-forecast"),
    path("audits/<int:audit_id>/", audit.show_audit_result, name="report-audit"),
    path("audits/<int:audit_id>/end/", audit.end_open_audit, name="audit-end"),
    path("audits/<int:audit_id>/resume/", audit.resume_ended_audit, name="audit-resume"),
]

for _module in iter_modules([str(Path(__file__).parent)]):
    if _module.name.startswith("urls_"):
        urlpatterns += import_module(f"review.{_module.name}").urlpatterns

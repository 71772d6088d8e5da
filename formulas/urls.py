from django.urls import path

from formulas.views import dialects, editor, preview, search, thesaurus

urlpatterns = [
    path("documents/", search.list_documents, name="documents"),
    path("documents/<int:document_id>/text/", search.show_document_text, name="document-text"),
    path("topics/<int:topic_id>/formula/", editor.show_editor, name="topic-formula"),
    path("topics/<int:topic_id>/formula/preview/", preview.show_preview, name="topic-formula-preview"),
    path("topics/<int:topic_id>/formula/lengths/", preview.show_length_chart, name="topic-formula-lengths"),
    path("topics/<int:topic_id>/formula/suggestions/", preview.show_suggestions, name="topic-formula-suggestions"),
    path("topics/<int:topic_id>/formula/save/", editor.submit_formula, name="topic-formula-save"),
    path("topics/<int:topic_id>/formula/follow/", editor.reset_formula, name="topic-formula-follow"),
    path("topics/<int:topic_id>/formula/ban/", editor.update_banned_words, name="topic-formula-ban"),
    path("topics/<int:topic_id>/formula/history/", editor.show_history, name="topic-formula-history"),
    path("topics/<int:topic_id>/formula/history/<int:saved_id>/", editor.restore_formula, name="topic-formula-restore"),
    path("formula-query/", dialects.show_query, name="formula-query"),
    path("thesaurus/", thesaurus.show_thesaurus, name="thesaurus"),
    path("thesaurus/concept/", thesaurus.show_concept, name="thesaurus-concept"),
    path("thesaurus/attach/", thesaurus.attach_files, name="thesaurus-attach"),
    path("thesaurus/detach/", thesaurus.detach_files, name="thesaurus-detach"),
    path("thesaurus/restore/", thesaurus.restore_files, name="thesaurus-restore"),
    path(
        "thesaurus/removed/<int:removed_id>/restore/", thesaurus.undo_concept_removal, name="thesaurus-restore-concept"
    ),
    path("thesaurus/additions/<int:addition_id>/remove/", thesaurus.delete_addition, name="thesaurus-remove"),
]

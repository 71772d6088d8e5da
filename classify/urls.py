"""URLs of the Classify and Compression pages, below a collection."""

from django.urls import path

from classify.views import classify, cores, document, experiments, matrix, measurements

urlpatterns = [
    path("classify/", classify.classify_texts, name="classify"),
    path("classify/<int:measurement_id>/", classify.poll_exact_scores, name="classify-exact"),
    path("compression/", matrix.show_matrix, name="compression"),
    path("compression/cores/", cores.list_cores, name="compression-cores"),
    path("compression/cores/settings/", cores.save_settings, name="compression-settings"),
    path("compression/cores/<int:topic_id>/", cores.show_core, name="compression-core"),
    path("compression/cores/<int:topic_id>/choose/", cores.save_core_choice, name="compression-choose"),
    path("compression/exact/", measurements.list_scorings, name="compression-scorings"),
    path("compression/exact/new/", measurements.create_scoring, name="compression-score"),
    path("compression/experiments/", experiments.list_experiments, name="compression-experiments"),
    path("compression/experiments/new/", experiments.create_experiment, name="compression-design"),
    path("compression/experiments/<int:measurement_id>/", experiments.show_experiment, name="compression-experiment"),
    path(
        "compression/measurements/<int:measurement_id>/start/", measurements.start_measurement, name="compression-start"
    ),
    path(
        "compression/measurements/<int:measurement_id>/discard/",
        measurements.delete_measurement,
        name="compression-discard",
    ),
    path("compression/documents/<int:document_id>/", document.show_compression_panel, name="compression-document"),
    path("compression/documents/<int:document_id>/words/", document.show_shaded_words, name="compression-words"),
    path("compression/documents/<int:document_id>/row/", document.show_matrix_row, name="compression-row"),
    path(
        "compression/documents/<int:document_id>/similar/", document.list_similar_documents, name="compression-similar"
    ),
]

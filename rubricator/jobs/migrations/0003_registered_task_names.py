"""Replace the handlers' dotted paths in existing steps by registered task names."""

from django.db import migrations

# Frozen: the keys are paths as earlier releases stored them.
TASK_NAMES = {
    "classify.encoder.steps.fetch": "classify.fetch_encoder",
    "classify.encoder.steps.embed": "classify.embed_documents",
    "classify.encoder.steps.gather": "classify.merge_embeddings",
    "classify.encoder.tuning_steps.tune": "classify.fine_tune_encoder",
    "classify.encoder.tuning_steps.score": "classify.evaluate_tuned_encoder",
    "classify.exact.steps.prepare": "classify.plan_measurement",
    "classify.exact.steps.lay_out": "classify.schedule_measurement",
    "classify.exact.steps.compress": "classify.compress_tile",
    "classify.exact.steps.gather": "classify.merge_tiles",
    "classify.exact.steps.clean_up": "classify.clean_up_measurement",
    "classify.studies.take_survey": "classify.fit_multi_output_models",
    "classify.studies.hold_sitting": "classify.fit_one_vs_rest_batch",
    "corpus.collections.purge": "corpus.purge_collection",
    "corpus.compaction.request_compaction": "corpus.request_compaction",
    "corpus.imports.pipeline.stage": "corpus.stage_import",
    "corpus.imports.pipeline.get_ready": "corpus.preload_analyzer",
    "corpus.imports.pipeline.analyse": "corpus.analyze_segment",
    "corpus.imports.pipeline.publish": "corpus.publish_import",
    "corpus.imports.pipeline.clean_up": "corpus.clean_up_import",
    "corpus.imports.previewing.make_preview": "corpus.preview_import",
    "corpus.imports.topic_lists.make_preview": "corpus.preview_topic_list",
    "corpus.imports.topic_lists.load": "corpus.import_topic_list",
    "corpus.imports.topic_lists.clean_up": "corpus.clean_up_topic_list",
    "corpus.recomputation.recompute": "corpus.recompute_documents",
    "corpus.thesaurus.attaching.load": "corpus.import_thesaurus",
    "corpus.thesaurus.attaching.clean_up": "corpus.clean_up_thesaurus",
    "review.ranking_steps.rank": "review.rank_suspects",
    "review.ranking_steps.suggest": "review.suggest_topics",
    "review.reports.baseline.take_snapshot": "review.snapshot_baseline",
    "review.reports.baseline.clean_up": "review.clean_up_baseline",
    "review.reverting.revert_actions": "review.revert_actions",
    "review.reverting.restore_actions": "review.restore_actions",
    "review.training.take_snapshot": "review.snapshot_run",
    "review.training.learn": "review.fit_method",
    "review.training.drop_failed": "review.drop_failed_methods",
    "review.training.publish": "review.publish_run",
    "review.training.clean_up": "review.clean_up_run",
}


def rename_handlers(apps, schema_editor):
    steps = apps.get_model("jobs", "Step").objects
    for path, name in TASK_NAMES.items():
        steps.filter(handler=path).update(handler=name)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_job_language"),
        # These two select steps by dotted path.
        ("corpus", "0006_convert_revisions"),
        ("review", "0003_fill_checks_and_move_revert"),
    ]

    operations = [migrations.RunPython(rename_handlers)]

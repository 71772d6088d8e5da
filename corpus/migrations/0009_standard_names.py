"""Rename models and fields in Python only: their tables and columns keep their names."""

import django.db.models.deletion
import uuid
from django.db import migrations, models

from rubricator.db.operations import AlterStateOnly


class Migration(migrations.Migration):

    dependencies = [
        ('classify', '0003_encoder_prompt'),
        ('corpus', '0008_remove_request_key'),
        ('formulas', '0003_exposed_documents'),
        ('jobs', '0003_registered_task_names'),
        ('review', '0003_fill_checks_and_move_revert'),
    ]

    operations = [
        AlterStateOnly(
            state_operations=[
                migrations.RenameModel(
                    old_name='Settlement',
                    new_name='Verification',
                ),
                migrations.AlterModelTable(
                    name='verification',
                    table='corpus_settlement',
                ),
                migrations.RenameField(
                    model_name='collection',
                    old_name='edition',
                    new_name='documents_version',
                ),
                migrations.AlterField(
                    model_name='collection',
                    name='documents_version',
                    field=models.UUIDField(db_column='edition', default=uuid.uuid4),
                ),
                migrations.RenameField(
                    model_name='run',
                    old_name='edition',
                    new_name='documents_version',
                ),
                migrations.AlterField(
                    model_name='run',
                    name='documents_version',
                    field=models.UUIDField(db_column='edition', null=True),
                ),
                migrations.RenameField(
                    model_name='quality',
                    old_name='part',
                    new_name='split',
                ),
                migrations.AlterField(
                    model_name='quality',
                    name='split',
                    field=models.CharField(choices=[('train', 'Train'), ('test', 'Test')], db_column='part', max_length=5),
                ),
                migrations.RenameField(
                    model_name='pendingchange',
                    old_name='changes_edition',
                    new_name='changes_documents_version',
                ),
                migrations.AlterField(
                    model_name='pendingchange',
                    name='changes_documents_version',
                    field=models.BooleanField(db_column='changes_edition', default=False),
                ),
                migrations.AlterField(
                    model_name='verification',
                    name='document',
                    field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='verifications', to='corpus.document'),
                ),
                migrations.AlterField(
                    model_name='verification',
                    name='topic',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verifications', to='corpus.topic'),
                ),
            ],
        ),
    ]

"""Rename models and fields in Python only: their tables and columns keep their names."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from rubricator.db.operations import AlterStateOnly


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0003_registered_task_names'),
        ('review', '0003_fill_checks_and_move_revert'),
    ]

    operations = [
        AlterStateOnly(
            state_operations=[
                migrations.RenameModel(
                    old_name='Hold',
                    new_name='Assignment',
                ),
                migrations.AlterModelTable(
                    name='assignment',
                    table='review_hold',
                ),
                migrations.RenameModel(
                    old_name='Turn',
                    new_name='ReviewEvent',
                ),
                migrations.AlterModelTable(
                    name='reviewevent',
                    table='review_turn',
                ),
                migrations.RenameModel(
                    old_name='Check',
                    new_name='DoubleCheck',
                ),
                migrations.AlterModelTable(
                    name='doublecheck',
                    table='review_check',
                ),
                migrations.RenameField(
                    model_name='assignment',
                    old_name='until',
                    new_name='expires_at',
                ),
                migrations.AlterField(
                    model_name='assignment',
                    name='expires_at',
                    field=models.DateTimeField(db_column='until'),
                ),
                migrations.RenameField(
                    model_name='doublecheck',
                    old_name='ticked',
                    new_name='default_topics',
                ),
                migrations.AlterField(
                    model_name='doublecheck',
                    name='default_topics',
                    field=models.JSONField(db_column='ticked', default=list),
                ),
                migrations.RenameField(
                    model_name='audititem',
                    old_name='holder',
                    new_name='assignee',
                ),
                migrations.AlterField(
                    model_name='audititem',
                    name='assignee',
                    field=models.ForeignKey(db_column='holder_id', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL),
                ),
                migrations.RenameField(
                    model_name='audititem',
                    old_name='held_until',
                    new_name='assigned_until',
                ),
                migrations.AlterField(
                    model_name='audititem',
                    name='assigned_until',
                    field=models.DateTimeField(db_column='held_until', null=True),
                ),
                migrations.AlterField(
                    model_name='reviewevent',
                    name='document',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='review_events', to='corpus.document'),
                ),
                migrations.AlterField(
                    model_name='reviewevent',
                    name='action',
                    field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='review_event', to='corpus.action'),
                ),
                migrations.AlterField(
                    model_name='doublecheck',
                    name='document',
                    field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='double_checks', to='corpus.document'),
                ),
            ],
        ),
    ]

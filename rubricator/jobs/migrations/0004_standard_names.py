"""Rename models and fields in Python only: their tables and columns keep their names."""

from django.db import migrations, models

from rubricator.db.operations import AlterStateOnly


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0003_registered_task_names'),
    ]

    operations = [
        AlterStateOnly(
            state_operations=[
                migrations.RenameField(
                    model_name='job',
                    old_name='lane',
                    new_name='concurrency_key',
                ),
                migrations.AlterField(
                    model_name='job',
                    name='concurrency_key',
                    field=models.CharField(blank=True, db_column='lane', max_length=60),
                ),
            ],
        ),
    ]

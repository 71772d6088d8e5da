"""Rename models and fields in Python only: their tables and columns keep their names."""

import django.db.models.functions.datetime
from django.db import migrations, models

from rubricator.db.operations import AlterStateOnly


class Migration(migrations.Migration):

    dependencies = [
        ('formulas', '0003_exposed_documents'),
    ]

    operations = [
        AlterStateOnly(
            state_operations=[
                migrations.RenameField(
                    model_name='learnedformula',
                    old_name='examples',
                    new_name='positive_count',
                ),
                migrations.AlterField(
                    model_name='learnedformula',
                    name='positive_count',
                    field=models.IntegerField(db_column='examples'),
                ),
                migrations.RenameField(
                    model_name='savedformula',
                    old_name='at',
                    new_name='created_at',
                ),
                migrations.AlterField(
                    model_name='savedformula',
                    name='created_at',
                    field=models.DateTimeField(db_column='at', db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("corpus", "0006_convert_revisions"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="revision",
            name="replaced",
        ),
        migrations.AlterField(
            model_name="revision",
            name="content",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="corpus.content"
            ),
        ),
        migrations.AlterField(
            model_name="revision",
            name="split",
            field=models.CharField(
                choices=[("train", "train"), ("validation", "validation"), ("test", "test")], max_length=10
            ),
        ),
    ]

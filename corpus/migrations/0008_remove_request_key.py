from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("corpus", "0007_complete_revisions"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="action",
            name="one_action_per_request",
        ),
        migrations.RemoveField(
            model_name="action",
            name="request_key",
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_standard_names")]

    operations = [migrations.AddField("job", "is_automatic", models.BooleanField(db_default=False, default=False))]

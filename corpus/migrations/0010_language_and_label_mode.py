from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('corpus', '0009_standard_names'),
    ]

    operations = [
        migrations.AddField(
            model_name='collection',
            name='analyzer_version',
            field=models.IntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name='collection',
            name='label_mode',
            field=models.CharField(choices=[('auto', 'Decide from the labels'), ('single', 'Exactly one'), ('multi', 'Any number')], db_default='auto', default='auto', max_length=10),
        ),
        migrations.AddField(
            model_name='collection',
            name='language',
            field=models.CharField(db_default='en', default='en', max_length=10),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("catalog", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="reads_images",
            field=models.BooleanField(default=False, verbose_name="reads images"),
        ),
    ]

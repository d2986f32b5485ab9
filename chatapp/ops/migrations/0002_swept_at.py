from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ops", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="swept_at",
            field=models.DateTimeField(null=True),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0014_usual_answer_time"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="name",
            index=models.Index(condition=models.Q(("parent__gt", 0)), fields=["parent"], name="name_nested"),
        ),
    ]

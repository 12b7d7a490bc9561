from typing import Any

from django.db import migrations, models


def store_uncompressed(_apps: Any, editor: Any) -> None:
    """Postgres's compression takes longer than all the rest of writing or reading a part, which is narrow already."""
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE metrics_rollup ALTER COLUMN block SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("metrics", "0003_series_list")]

    operations = [
        migrations.RemoveConstraint(model_name="rollup", name="rollup_identity"),
        migrations.AddField(model_name="rollup", name="part", field=models.BigIntegerField(default=0)),
        migrations.AddField(model_name="rollup", name="pieces", field=models.IntegerField(default=0)),
        migrations.AddField(model_name="rollup", name="replaced_at", field=models.FloatField(null=True)),
        migrations.AddConstraint(
            model_name="rollup",
            constraint=models.UniqueConstraint(fields=("repository", "part", "day"), name="rollup_identity"),
        ),
        migrations.AddIndex(
            model_name="rollup",
            index=models.Index(
                condition=models.Q(("replaced_at__isnull", False)), fields=["replaced_at"], name="rollup_replaced"
            ),
        ),
        migrations.RunPython(store_uncompressed, migrations.RunPython.noop),
    ]

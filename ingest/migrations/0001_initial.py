import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("holder", models.TextField(default="")),
                ("held_until", models.FloatField(default=0)),
                ("identity", models.TextField(default="")),
                ("app_token", models.TextField(default="")),
                ("limit", models.IntegerField(null=True)),
                ("remaining", models.IntegerField(null=True)),
                ("resets_at", models.FloatField(default=0)),
                ("next_request_at", models.FloatField(default=0)),
                ("paused_until", models.FloatField(default=0)),
                ("throttles", models.IntegerField(default=0)),
                ("answered_at", models.FloatField(default=0)),
                ("error", models.TextField(default="")),
                ("error_is_lasting", models.BooleanField(default=False)),
                ("retry_at", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="DayMark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.IntegerField()),
                ("version", models.BigIntegerField(default=1)),
                ("built_version", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("github_id", models.BigIntegerField()),
                ("run_id", models.BigIntegerField()),
                ("attempt", models.IntegerField()),
                ("name_id", models.IntegerField()),
                ("status", models.TextField()),
                ("conclusion", models.TextField()),
                ("created_at", models.BigIntegerField(null=True)),
                ("started_at", models.BigIntegerField(null=True)),
                ("completed_at", models.BigIntegerField(null=True)),
                ("day", models.IntegerField()),
                ("labels_id", models.IntegerField()),
                ("group_id", models.IntegerField()),
                ("runner_id", models.IntegerField()),
                ("steps", models.BinaryField()),
                ("is_copy", models.BooleanField(default=False)),
                ("annotations", models.JSONField(null=True)),
                (
                    "log_state",
                    models.TextField(
                        choices=[("", "Unread"), ("read", "Read"), ("missing", "Missing"), ("expired", "Expired")],
                        default="",
                    ),
                ),
                ("log", models.JSONField(null=True)),
                ("log_rules", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="JobHints",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workflow_id", models.IntegerField()),
                ("name_id", models.IntegerField()),
                ("pool_id", models.IntegerField()),
                ("has_cache", models.BooleanField(default=False)),
                ("gpu_name", models.TextField(default="")),
                ("gpu_count", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ListPage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("etag", models.TextField()),
                ("total", models.IntegerField()),
                ("created", models.JSONField(default=list)),
                ("ends_at", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="LogSample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("job_ids", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Name",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("digest", models.BigIntegerField()),
                ("parent", models.IntegerField(default=0)),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("github_id", models.BigIntegerField(null=True)),
                ("full_name", models.CharField(max_length=255)),
                ("former_names", models.JSONField(default=list)),
                ("default_branch", models.TextField(default="main")),
                ("html_url", models.TextField(default="")),
                ("is_public", models.BooleanField(default=False)),
                ("is_demo", models.BooleanField(default=False)),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("rules_fingerprint", models.CharField(default="", max_length=64)),
            ],
            options={
                "ordering": ["full_name"],
            },
        ),
        migrations.CreateModel(
            name="RuleFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("github_id", models.BigIntegerField()),
                ("workflow_id", models.IntegerField()),
                ("title", models.TextField()),
                ("number", models.BigIntegerField(null=True)),
                ("event", models.TextField()),
                ("branch", models.TextField()),
                ("fork", models.TextField()),
                ("commit", models.TextField()),
                ("actor", models.TextField()),
                ("attempt", models.IntegerField()),
                ("status", models.TextField()),
                ("conclusion", models.TextField()),
                ("created_at", models.BigIntegerField()),
                ("updated_at", models.BigIntegerField()),
                ("attempt_starts", models.JSONField(default=dict)),
                ("called_id", models.IntegerField(default=0)),
                ("workflow_ref", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("owner", "Owner"),
                            ("repository", "Repository"),
                            ("poll", "Poll"),
                            ("walk", "Walk"),
                            ("window", "Window"),
                            ("audit", "Audit"),
                            ("jobs", "Jobs"),
                            ("pin", "Pin"),
                            ("listing", "Listing"),
                            ("blob", "Blob"),
                            ("annotations", "Annotations"),
                            ("log", "Log"),
                        ]
                    ),
                ),
                ("key", models.TextField(default="")),
                ("data", models.JSONField(default=dict)),
                ("rank", models.BigIntegerField(default=0)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("watching", "Watching"),
                            ("failed", "Failed"),
                            ("refused", "Refused"),
                            ("gone", "Gone"),
                        ],
                        default="pending",
                    ),
                ),
                ("not_before", models.FloatField(default=0)),
                ("tries", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
                ("stamp", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="WorkflowFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha", models.TextField()),
                ("path", models.TextField()),
                ("content", models.BinaryField()),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="WorkflowListing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.TextField()),
                ("ref", models.TextField()),
                ("files_id", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Owner",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("since", models.BigIntegerField()),
                ("seen", models.JSONField(default=list)),
                ("asked_at", models.BigIntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("host", "name"), name="owner_identity")],
            },
        ),
        migrations.CreateModel(
            name="SyncState",
            fields=[
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sync_state",
                        serialize=False,
                        to="ingest.repository",
                    ),
                ),
                ("since", models.BigIntegerField()),
                ("listed_since", models.BigIntegerField(null=True)),
                ("is_backfilled", models.BooleanField(default=False)),
                ("polled_at", models.BigIntegerField(null=True)),
                (
                    "stage",
                    models.IntegerField(
                        choices=[
                            (0, "Idle"),
                            (1, "Identifying"),
                            (2, "Polling"),
                            (3, "First Look"),
                            (4, "Last Look"),
                            (5, "Auditing"),
                        ],
                        default=0,
                    ),
                ),
                ("sweep_began_at", models.BigIntegerField(default=0)),
                ("swept_at", models.BigIntegerField(default=0)),
                ("error", models.TextField(default="")),
                ("is_gone", models.BooleanField(default=False)),
                ("planned_rules", models.TextField(null=True)),
                ("tally", models.JSONField(null=True)),
            ],
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=models.UniqueConstraint(fields=("host", "github_id"), name="repository_identity"),
        ),
        migrations.AddField(
            model_name="name",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="logsample",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="listpage",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="jobhints",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="daymark",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="repository",
            field=models.ForeignKey(
                db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="workflowfile",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddField(
            model_name="workflowlisting",
            name="repository",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
            ),
        ),
        migrations.AddConstraint(
            model_name="name",
            constraint=models.UniqueConstraint(fields=("repository", "digest"), name="name_identity"),
        ),
        migrations.AddConstraint(
            model_name="logsample",
            constraint=models.UniqueConstraint(fields=("repository", "key"), name="log_sample_identity"),
        ),
        migrations.AddConstraint(
            model_name="listpage",
            constraint=models.UniqueConstraint(fields=("repository", "key"), name="list_page_identity"),
        ),
        migrations.AddConstraint(
            model_name="jobhints",
            constraint=models.UniqueConstraint(
                fields=("repository", "workflow_id", "name_id", "pool_id"), name="job_hints_identity"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["repository", "run_id"], name="job_by_run"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["repository", "day"], name="job_by_day"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["repository", "name_id"], name="job_by_name"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("status", "completed"), _negated=True), fields=["repository"], name="job_unfinished"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("log_state__gt", "")), fields=["repository", "log_state"], name="job_by_log"
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(fields=("repository", "github_id"), name="job_identity"),
        ),
        migrations.AddConstraint(
            model_name="daymark",
            constraint=models.UniqueConstraint(fields=("repository", "day"), name="day_mark_identity"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "created_at"], name="run_by_age"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "commit"], name="run_by_commit"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "workflow_ref"], name="run_by_workflow_ref"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status", "completed"), _negated=True), fields=["repository"], name="run_unfinished"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("repository", "github_id"), name="run_identity"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["repository", "not_before", "rank"], name="task_by_rank"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["repository", "state", "kind"], name="task_by_state"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(condition=models.Q(("not_before__gt", 0)), fields=["not_before"], name="task_waiting"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("repository", "kind", "key"), name="task_identity"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(
                condition=models.Q(("repository", None)), fields=("key",), name="owner_task_identity"
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowfile",
            constraint=models.UniqueConstraint(fields=("repository", "sha"), name="workflow_file_identity"),
        ),
        migrations.AddConstraint(
            model_name="workflowlisting",
            constraint=models.UniqueConstraint(fields=("repository", "source", "ref"), name="listing_identity"),
        ),
    ]

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="LedgerEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("Adjustment", "Adjustment"), ("Payment", "Payment")],
                        max_length=16,
                    ),
                ),
                ("amount", models.DecimalField(decimal_places=2, max_digits=20)),
                ("note", models.TextField(blank=True)),
                ("actor_id", models.UUIDField()),
                ("at", models.DateTimeField()),
            ],
            options={
                "db_table": "rewards_ledger",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="AgentPerformance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent_user_id", models.UUIDField()),
                ("company_id", models.UUIDField()),
                ("may_accrue", models.BooleanField()),
                (
                    "review_at",
                    models.DateTimeField(help_text="When a future exit takes effect.", null=True),
                ),
                ("deals_won", models.IntegerField()),
                ("earned", models.DecimalField(decimal_places=2, max_digits=20)),
                ("paid", models.DecimalField(decimal_places=2, max_digits=20)),
            ],
            options={
                "db_table": "rewards_agent_performance",
                "indexes": [
                    models.Index(
                        condition=models.Q(("review_at__isnull", False)),
                        fields=["review_at"],
                        name="ix_rewards_review",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("agent_user_id", "company_id"), name="ux_rewards_performance"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Basis",
            fields=[
                ("membership_id", models.UUIDField(primary_key=True, serialize=False)),
                ("agent_user_id", models.UUIDField()),
                ("company_id", models.UUIDField()),
                (
                    "status",
                    models.TextField(
                        help_text="As received. One that we do not know is not active."
                    ),
                ),
                ("reason", models.TextField(null=True)),
                ("joined_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(null=True)),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "rewards_bases",
                "indexes": [
                    models.Index(fields=["agent_user_id", "company_id"], name="ix_rewards_bases")
                ],
            },
        ),
        migrations.CreateModel(
            name="Commission",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("agent_user_id", models.UUIDField()),
                ("company_id", models.UUIDField()),
                ("membership_id", models.UUIDField(db_index=True, null=True)),
                (
                    "amount",
                    models.DecimalField(decimal_places=2, max_digits=14, verbose_name="amount"),
                ),
                ("closed_at", models.DateTimeField(verbose_name="deal closed")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Held", "Being checked"),
                            ("Accrued", "To be paid"),
                            ("Paid", "Paid"),
                            ("NotAccrued", "No accrual"),
                        ],
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
            ],
            options={
                "verbose_name": "commission",
                "verbose_name_plural": "commissions",
                "db_table": "rewards_commissions",
                "indexes": [
                    models.Index(
                        fields=["company_id", "closed_at", "id"], name="ix_commissions_company"
                    ),
                    models.Index(
                        fields=["agent_user_id", "company_id"], name="ix_commissions_agent"
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="commission",
            trigger=pgtrigger.compiler.Trigger(
                name="never_recalculated",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.agent_user_id IS DISTINCT FROM NEW.agent_user_id OR OLD.company_id IS DISTINCT FROM NEW.company_id OR OLD.membership_id IS DISTINCT FROM NEW.membership_id OR OLD.amount IS DISTINCT FROM NEW.amount OR OLD.closed_at IS DISTINCT FROM NEW.closed_at)",
                    func="RAISE check_violation USING CONSTRAINT = 'rewards_history_is_kept', MESSAGE = 'rewards_history_is_kept: a commission is corrected by an adjustment, never in place';",
                    hash="ecea3bf8e72d4af0cd8b3932797d0340b31cd4c9",
                    operation="UPDATE",
                    pgid="pgtrigger_never_recalculated_3e9ed",
                    table="rewards_commissions",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="ledgerentry",
            name="commission",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="entries",
                to="rewards.commission",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE check_violation USING CONSTRAINT = 'rewards_history_is_kept', MESSAGE = 'rewards_history_is_kept: entries are never changed or removed';",
                    hash="08ddc510997c5f0e6ff4bdc3b9f9f2969798562a",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_35a2f",
                    table="rewards_ledger",
                    when="BEFORE",
                ),
            ),
        ),
    ]

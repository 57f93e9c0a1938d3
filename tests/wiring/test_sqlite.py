import dagster as dg

from autocaption_dagster.cli.runs import open_instance


def answers(instance):
    runs, events = instance.run_storage, instance.event_log_storage
    return [
        *(runs.has_run_stats_index_cols(), runs.has_backfill_id_column()),
        *map(events.has_table, ("dynamic_partitions", "asset_check_executions", "absent")),
        *map(events.has_asset_key_col, ("cached_status_data", "absent")),
    ]


def test_the_schema_of_a_new_instance_is_remembered_as_dagster_finds_it(home):
    with open_instance(home) as quick, dg.DagsterInstance.from_config(str(home.dagster)) as plain:
        assert answers(quick) == answers(quick) == answers(plain)
        assert set(answers(plain)) == {True, False}

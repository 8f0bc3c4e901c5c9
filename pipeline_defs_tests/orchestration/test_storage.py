import pytest
import sqlalchemy as sa
from dagster._core.storage.event_log.schema import AssetKeyTable, SqlEventLogStorageMetadata
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage


@pytest.fixture
def statements():
    sent = []

    def note(conn, cursor, statement, *_):
        sent.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    yield sent
    sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_what_is_assumed_of_the_schema_is_what_dagster_would_find(instance):
    runs, events = instance.run_storage, instance.event_log_storage

    assert PostgresRunStorage.has_run_stats_index_cols(runs)
    assert PostgresRunStorage.has_backfill_id_column(runs)
    assert PostgresEventLogStorage.has_default_pool_limit_col.func(events)
    for table in SqlEventLogStorageMetadata.tables:
        assert PostgresEventLogStorage.has_table(events, table), table
    with events.index_connection() as conn:
        assert PostgresScheduleStorage._has_instigators_table(instance.schedule_storage, conn)
        for column in AssetKeyTable.columns:
            assert PostgresEventLogStorage._has_asset_key_col_on_connection(
                events, conn, column.name
            )


def test_the_daemons_polls_do_not_read_the_catalog(instance, statements):
    instance.get_run_records(limit=1)
    instance.get_asset_records()
    instance.all_instigator_state()
    instance.event_log_storage.get_pool_limits()

    assert statements
    assert [each for each in statements if "pg_catalog" in each] == []

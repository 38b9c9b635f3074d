"""Spares a process the work that libraries would repeat for each of its many homes.

All of the product's code still runs. A process that a test starts afresh takes no shortcut.
"""

import gc
import os
import sqlite3
from contextlib import closing
from functools import lru_cache

import mlflow.store.db.utils as mlflow_databases
import sqlalchemy
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from matplotlib.figure import Figure

BLANK_CHARTS = "AML_TEST_BLANK_CHARTS"  # a variable, so that it reaches forks


def take_shortcuts():
    gc.set_threshold(50_000)  # as the `aml` command does
    _read_migrations_once()
    _migrate_mlflow_once()
    _keep_dagsters_engines()
    _allow_blank_charts()


def _read_migrations_once():
    """Alembic would load every migration's file to learn which one is the latest."""
    read, found = ScriptDirectory.from_config, {}

    def from_config(config):
        place = (config.config_file_name, config.get_main_option("script_location"))
        if place not in found:
            found[place] = read(config)
        return found[place]

    ScriptDirectory.from_config = from_config


def _migrate_mlflow_once():
    """MLflow makes the first SQLite database, and later ones are copies of it while empty."""
    migrate, template = mlflow_databases._initialize_tables, None

    def initialize_tables(engine):
        nonlocal template
        if engine.name != "sqlite" or sqlalchemy.inspect(engine).get_table_names():
            migrate(engine)
            return
        with closing(sqlite3.connect(engine.url.database)) as database:
            if template:
                template.backup(database)
            else:
                migrate(engine)
                template = sqlite3.connect(":memory:", check_same_thread=False)
                database.backup(template)

    mlflow_databases._initialize_tables = initialize_tables


def _keep_dagsters_engines():
    """Dagster makes an engine for each query, and so compiles the same SQL again and again."""

    @lru_cache(maxsize=16)
    def kept(url, poolclass, **connect_args):
        return sqlalchemy.create_engine(url, poolclass=poolclass, connect_args=connect_args)

    def create_engine(url, poolclass, connect_args=None):
        assert poolclass is sqlalchemy.NullPool  # so a kept engine holds no connection
        return kept(url, poolclass, **connect_args or {})

    sqlite_event_log.create_engine = sqlite_run_storage.create_engine = create_engine


def _allow_blank_charts():
    draw = Figure.savefig

    def savefig(figure, *arguments, **options):
        draw(Figure((0.1, 0.1)) if BLANK_CHARTS in os.environ else figure, *arguments, **options)

    Figure.savefig = savefig

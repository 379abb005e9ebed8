"""Runs plans where the rows are: in DuckDB, SQLite, PostgreSQL or Spark."""

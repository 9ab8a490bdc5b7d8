"""One SELECT over one table, as DuckDB, SQLite or PostgreSQL evaluates it."""

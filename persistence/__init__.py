"""Tables, migrations, sealing, and the store that fills `dispatch.ports` on PostgreSQL and SQLite."""

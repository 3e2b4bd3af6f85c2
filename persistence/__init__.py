"""Tables, migrations, sealing, and the store that fills `dispatch.ports.store` on PostgreSQL and SQLite."""

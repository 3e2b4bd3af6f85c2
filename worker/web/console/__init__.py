"""The console: pages that are rendered on the server, for holders and for operators."""

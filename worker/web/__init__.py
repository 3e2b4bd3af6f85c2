"""The HTTP API and the console. They parse and answer; every rule is in `Commands`."""

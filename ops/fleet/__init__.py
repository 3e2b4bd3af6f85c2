"""The fleet of docker-compose.yml as plain processes, for `make fleet` and the tests."""

"""Files on the machine that a command runs on."""

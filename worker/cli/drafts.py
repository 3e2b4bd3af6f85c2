from worker.cli.common import command_group

commands = command_group("Drafts, shared with the holder's apps.")

from worker.cli.common import command_group

commands = command_group("The holder's saved items.")

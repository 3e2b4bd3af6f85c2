from persistence.views.lists import SqlViews
from worker.client import Client


class BlockingClient(Client):
    """Every command as a method that waits for it."""

    @property
    def views(self):
        return SqlViews(self.store.database)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        command = getattr(self.commands, name)
        return lambda *arguments, **options: self.run(command(*arguments, **options))

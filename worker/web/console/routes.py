"""The console's routers."""

from worker.web.console import delivery, entrance
from worker.web.console.fleet import deliveries, holders, overview, stations
from worker.web.console.holder import agenda, composing, conversations, reminders, series

ROUTERS = (
    entrance.root,
    entrance.router,
    agenda.router,
    composing.router,
    conversations.router,
    reminders.router,
    series.router,
    delivery.router,
    overview.router,
    deliveries.router,
    stations.router,
    holders.router,
)

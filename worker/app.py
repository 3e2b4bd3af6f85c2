from worker.fleet.tasks import app as app

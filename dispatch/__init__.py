"""sendlater's rules, without SQL or Celery. Each folder is a layer, and `pipeline/steps.py` is the place to start."""

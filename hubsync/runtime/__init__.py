"""What both services run on: queues, backoff, supervision, logs and metrics."""

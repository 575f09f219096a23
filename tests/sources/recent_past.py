"""Two hours of five queues, up to a few minutes ago."""

import time

QUEUES = [f"q{n}" for n in range(5)]


class RecentPast:
    """Made by a fixture, since a time taken on import is long past when its tests run."""

    def __init__(self):
        self.now = now = int(time.time())
        every = range(now - 7200, now - 300, 15)
        self.times = [ts for ts in every if not now - 3600 < ts < now - 3400]
        self.text = "".join(
            f'{name}{{queue="{queue}"}} {ts - self.times[0]} {ts}\n'
            for name in ("sidekiq_jobs_waiting_count", "sidekiq_queue_latency", "fan_speed")
            for queue in QUEUES
            for ts in self.times
        )

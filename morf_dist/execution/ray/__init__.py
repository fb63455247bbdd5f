"""Ray as the executor: start-up, actors and jobs."""

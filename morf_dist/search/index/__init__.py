"""Finding the few people who are worth scoring for a probe."""

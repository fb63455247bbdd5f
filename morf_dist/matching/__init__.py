"""Ways to score a probe against a person's gallery."""

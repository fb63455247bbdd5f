"""From a matcher's evidence to a score and a threshold."""

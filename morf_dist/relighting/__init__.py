"""Ways to render a person under new lights."""

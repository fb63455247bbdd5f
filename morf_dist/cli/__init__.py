"""The `morf` command."""

"""Rebuilds the packaged face finder; docs/alignment.md has the command. Needs PyTorch."""

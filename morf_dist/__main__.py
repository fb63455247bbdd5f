"""`python -m morf_dist` is the `morf` command."""

from morf_dist.cli.main import main

main()

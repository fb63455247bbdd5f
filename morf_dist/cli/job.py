"""`python -m morf_dist.cli.job COMMAND...` is `morf COMMAND...` for a scheduler.

It succeeds when inputs were only rejected, since schedulers take any other status for a failure.
"""

from morf_dist.cli.main import main
from morf_dist.cli.reporting import REJECTED_NOTE, SOME_REJECTED, say

if __name__ == "__main__":
    try:
        main()
    except SystemExit as end:
        if end.code != SOME_REJECTED:
            raise
        say(REJECTED_NOTE)

"""From files to aligned faces."""

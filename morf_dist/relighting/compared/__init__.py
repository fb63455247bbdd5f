"""The relighters that the MoRF paper compares with."""

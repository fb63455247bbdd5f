"""Face networks, which turn a face into an embedding."""

"""Training of the network that judges a face's quality."""

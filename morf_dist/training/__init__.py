"""Learning the model and the face finder."""

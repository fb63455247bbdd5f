"""Getting people into a gallery, and out of it as files."""

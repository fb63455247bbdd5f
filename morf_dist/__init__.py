"""Face identification under any lighting, from one photo per person."""

"""Print templates: reading one, and filling it in to give HTML."""

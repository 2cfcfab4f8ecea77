"""The pages of print templates."""

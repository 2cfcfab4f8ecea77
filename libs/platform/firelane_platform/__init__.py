"""What every service stands on, with no knowledge of automations."""

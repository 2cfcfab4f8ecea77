"""The pages on which a model drafts an automation, or investigates one."""

"""The editor of automations and workflows: forms derived from the models, and a YAML view."""

"""Testing automations with pytest. The `firelane` fixture is a `firelane_testing.firelane.Firelane`."""

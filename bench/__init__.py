"""Firelane measured beside its peers. Run `scripts/bench --help`."""

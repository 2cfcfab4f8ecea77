"""What an automation would do with the fires that it is shown. Nothing here reads or sends anything."""

"""The `radscribe` command. Each subcommand imports its heavy libraries only when it runs."""

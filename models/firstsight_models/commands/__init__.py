"""The trainer's commands, one a module. Each imports its libraries only when it runs, so `--help` answers at once."""

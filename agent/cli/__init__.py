"""The command line. Modules here import heavy libraries only when a command runs."""

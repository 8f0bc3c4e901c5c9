"""The typed resources. Each builds one client from the settings."""

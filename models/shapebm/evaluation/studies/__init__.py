"""The experiments behind the tables of the manual, on data that a user supplies."""

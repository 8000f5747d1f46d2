"""The completion beside a baseline's."""

"""What the inspector shows, without Qt."""

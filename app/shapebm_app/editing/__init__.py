"""The document, its tools and its history. No Qt."""

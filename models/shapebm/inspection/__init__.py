"""What a model's hidden units have learned, and how they respond to shapes."""

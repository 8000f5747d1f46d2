"""The dock that shows what a model has learned."""

"""The Gibbs chains that run while the user edits, and the choice of alternatives among them."""

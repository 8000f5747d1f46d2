"""The two kinds of layer, artwork and mask objects, and the work that redraws them."""

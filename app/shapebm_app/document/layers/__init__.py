"""The two kinds of layer, artwork and mask objects, and the requests that redraw them."""

"""Other people's mask files: finding, reading, binarising, splitting and writing them.

`sources` lists files, `readers` turn each into entries of raw values, `binarise` turns those into
labels, and `datasets.MaskReader` drives all three. `editable` writes changes back into a file.
"""

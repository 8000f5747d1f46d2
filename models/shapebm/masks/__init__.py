"""Finding, reading, binarising, splitting and writing mask files.

`sources` lists files, `readers` turn each file into entries of raw values, `binarise` turns raw
values into labels, and `datasets.MaskReader` runs these three steps. `editable` writes changes back
into a file, `boxes` reads bounding boxes, and `conversion` exports whole data sets.
"""

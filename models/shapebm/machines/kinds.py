"""The kinds of model, by the names that files and the command line give them."""

SHAPE_BM, RBM, SPARSE_RBM, BBP_RBM = "shapebm", "rbm", "sparse-rbm", "bbp-rbm"
FACTOR_ANALYSIS = "factor-analysis"

KINDS = {
    SHAPE_BM: "ShapeBM",
    RBM: "RBM",
    SPARSE_RBM: "Sparse RBM",
    BBP_RBM: "BBP-RBM",
    FACTOR_ANALYSIS: "Factor analysis",
}
"""The kinds that draw shapes, with the title of each."""

PHOTO_NETWORK = "photo-network"
ALL_KINDS = {**KINDS, PHOTO_NETWORK: "Photo network"}

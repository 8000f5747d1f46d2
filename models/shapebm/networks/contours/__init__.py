"""The contour network, which draws a silhouette's detail by diffusion along its outline.

`guide` traces the machine's shape, `inputs` computes features of a noisy outline, `layers` defines
the network, `drawing` runs it from noise to a finished outline, and `filling` converts that outline
to pixels. "Fine pixels" are the pixels of the detailed shape. See docs/detail.md.
"""

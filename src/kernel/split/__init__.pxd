# The kernels of 2-means, and of sending rows down a tree.

# The kernels of the 2-means engine.

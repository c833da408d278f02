# The kernels of k-means and of the search for nearest centres.

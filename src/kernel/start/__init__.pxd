# The starts of k-means.

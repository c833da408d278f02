# The search for the default start of k-means, on a small model of the data.

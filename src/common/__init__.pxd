# What all compiled code shares: threads, the matrix view, vectors and the definition of distance.

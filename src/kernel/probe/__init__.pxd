# The probed search: each row is compared only with the centres of the groups nearest to it.

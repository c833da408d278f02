# A summary of many wide rows: the leaves of bisecting trees that are grown in floats.

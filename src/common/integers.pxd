# Vectors whose 32-bit lanes each hold two shorts or four bytes. Their products are exact.

from common.lanes cimport vkey


cdef extern from "common/integers.h" nogil:
    enum:
        BYTE_OFFSET  # Added to the bytes of `a` below: 128 where the processor takes them unsigned.
        MAY_DOT_BYTES  # Whether some processors of this level have `dot_bytes`.
    # Store the low bits of each lane.
    void store_shorts(void* place, vkey keys)
    void store_bytes(void* place, vkey keys)
    # In each lane, the sum of the two products of signed shorts.
    vkey short_pairs(vkey a, vkey b)
    # Only where WIDTH >= 4. To each short of `total`, modulo 2^16, add the two products of its
    # bytes. Their sum must fit a short.
    vkey add_byte_pairs(vkey a, vkey b, vkey total)
    # Only where has_dot_bytes(). Add to each lane all the products of its shorts, or its bytes.
    bint has_dot_bytes()
    vkey dot_shorts(vkey a, vkey b, vkey total)
    vkey dot_bytes(vkey a, vkey b, vkey total)

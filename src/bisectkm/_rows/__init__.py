"""The user's rows, and single passes over them."""

"""What every layer uses: types, option checks, files, and the machine."""

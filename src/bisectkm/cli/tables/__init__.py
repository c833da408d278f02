"""Tables as people save them: read as numbers, and written back with a column of labels.

base, column, spelling       what all formats share: the interface, columns, how numbers are written
layout, margins              which rows are titles, the header, data, totals or footnotes
dialect, text                CSV, TSV and white-space text
arrays, parquet, workbook    .npy, Parquet and .xlsx
formats                      which reader or writer a file gets
"""

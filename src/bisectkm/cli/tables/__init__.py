"""Tables as people save them: read as numbers, and written back with a column of labels.

cells, cell_*                a column of texts in one buffer, and the compiled loops over it
base, column, spelling       what all formats share: the interface, columns, how numbers are written
shape, layout, margins       which rows are the table, and which stand above or below it
totals                       which rows sum up others
dialect, text                CSV, TSV and white-space text
json_lines, foreign          JSON Lines, and the formats that are refused
arrays                       .npy
parquet, parquet_*           Parquet: the table, its files as batches, and its columns of vectors
arrow_cells                  Arrow's values as NumPy's or Python's
workbook, workbook_parts     .xlsx: its cells, and the archive around them
sheet_xml, sheet_ranges      putting columns into a copy of a sheet, and into its tables and filters
workers                      threads that work ahead
shards, joined               several files or a folder as one table
formats, endings             which reader a file gets, and which writer
output, new_*, outline       what is written, a writer for each format, and a zone's border
"""

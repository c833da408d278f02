"""Tables as people save them: read as numbers, and written back with a column of labels.

base, column, spelling       what all formats share: the interface, columns, how numbers are written
layout, margins, subtotals   which rows are titles, the header, data, totals or footnotes
dialect, text                CSV, TSV and white-space text
arrays, parquet              .npy and Parquet
workbook, sheet_xml          .xlsx: reading it, and putting the labels into a copy
new_text, new_workbook       CSV and .xlsx from another format
formats                      which reader or writer a file gets
"""

"""Tables as people save them: read as numbers, and written back with a column of labels.

base, column, spelling       what all formats share: the interface, columns, how numbers are written
shape, layout, margins       which rows are the table, and which stand above or below it
totals                       which rows sum up others
dialect, text                CSV, TSV and white-space text
json_lines, foreign          JSON Lines, and the formats that are refused
arrays, parquet              .npy and Parquet
workbook, sheet_xml          .xlsx: reading it, and putting the labels into a copy
new_text, new_workbook       CSV and .xlsx from another format
formats                      which reader or writer a file gets
"""

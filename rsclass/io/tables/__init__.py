"""Reading and writing CSV and TSV files, and reading workbooks."""

from rsclass.io.tables.reading import read_table
from rsclass.io.tables.table import Table
from rsclass.io.tables.workbooks import is_workbook
from rsclass.io.tables.writing import write_table

__all__ = ["Table", "is_workbook", "read_table", "write_table"]

"""Tables of examples: CSV, ARFF, Parquet and Excel files, read a batch at a time."""

from pathlib import PurePath

TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".data", ".arff"})
PARQUET_SUFFIXES = frozenset({".parquet", ".pq"})
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SUFFIXES = TEXT_SUFFIXES | PARQUET_SUFFIXES | WORKBOOK_SUFFIXES


def is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def format_suffix(name: str) -> str:
    """The suffix that gives the format: ".csv" for both "a.CSV" and "a.csv.gz"."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def is_table_file(name: str) -> bool:
    return format_suffix(name) in (TEXT_SUFFIXES if is_gzipped(name) else SUFFIXES)

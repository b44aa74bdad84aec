"""Statistics, tables, figures and the HTML report. Reads the Parquet tables and nothing of the scheduler."""

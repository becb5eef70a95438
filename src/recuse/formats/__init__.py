"""Readers of files as people save them: tables and documents. Imports nothing above the records."""

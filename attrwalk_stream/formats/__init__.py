"""From bytes and tables to raw records, one module for each format."""

"""One reader for each kind of workbook. They run in `workbook`'s process, without Django."""

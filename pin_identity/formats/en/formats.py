# Django's English is American, and 03/04 would mean different days to different readers.
SHORT_DATE_FORMAT = "j M Y"
SHORT_DATETIME_FORMAT = "j M Y, H:i"

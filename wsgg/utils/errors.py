"""The error that commands report in one line."""


class UserError(Exception):
    """Something that the user can mend. The message names the file, record or field."""

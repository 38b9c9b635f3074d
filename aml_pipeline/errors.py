"""Errors that the user can repair."""


class UserError(Exception):
    """A mistake in settings or data. The message names the file, the place and the fix."""

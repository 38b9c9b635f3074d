"""Errors that the user can repair."""


class UserError(Exception):
    """A mistake in settings or data. The message names the file, the place and the fix."""


class OutageError(Exception):
    """The disk or a service failed. Finished work is safe, and running again continues it."""


class UnsuitedError(UserError):
    """A detector does not fit this dataset. The message says why; a study goes on without it."""


class CorrectionsWaitError(UserError):
    """The new periods are issued, but a model that must correct older ones cannot be loaded."""


class HeldRowsError(UserError):
    """The work is done on the sound rows, but the ledger holds others back."""


class PlacementError(UserError):
    """No machine can take the work as `compute` asks. It says nothing about a model or the data."""

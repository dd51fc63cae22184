"""Errors whose text is written for the user: it names the cause and what to do next."""


class ToothStudioError(Exception):
    """Base of every error that ToothStudio raises on purpose."""


class InputError(ToothStudioError):
    """A file or setting was refused, or cannot give a trustworthy result."""


class CaseError(ToothStudioError):
    """A case folder cannot be opened or changed as asked."""


class JobError(ToothStudioError):
    """A step failed for a reason other than its input, such as a lack of memory."""


class CancelledError(ToothStudioError):
    """The user stopped the job. Finished steps are kept."""

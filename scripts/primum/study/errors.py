"""The one error that users are meant to see."""


class StudyError(ValueError):
    """A fault in the user's settings or data. Its message says what to change."""

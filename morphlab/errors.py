"""The exceptions whose one-line messages are shown to users."""


class MorphlabError(Exception):
    """Base class of every expected failure. The command line prints the message and exits with status 2."""


class InputError(MorphlabError, ValueError):
    """An invalid photo, file or setting. A batch reports the affected item and continues."""


class NoFaceError(InputError):
    """The image was decoded, but no face was detected in it."""


class DeviceMemoryError(MorphlabError):
    """The GPU is out of memory. A batch stops, and can be resumed."""


class StorageError(MorphlabError):
    """The file system failed, for example because the disk is full. A batch stops, and can be resumed."""


class DownloadError(MorphlabError):
    """A remote file could not be retrieved."""

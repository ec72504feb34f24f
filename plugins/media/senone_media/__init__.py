"""M4A, MP4 and WebM audio, through PyAV."""

from senone.interfaces import Registration
from senone.plugins import hookimpl


@hookimpl
def senone_components() -> list[Registration]:
    summary = "The first audio track of M4A, MP4, WebM, Matroska and AAC files"
    return [Registration("container", "media", summary, "senone_media.container:Media")]

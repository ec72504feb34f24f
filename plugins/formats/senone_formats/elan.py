"""ELAN's annotation format, EAF 3.0."""

import mimetypes
from datetime import UTC, datetime
from itertools import count
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from senone.interfaces import DocumentFormat, Segments

from .tiers import TRANSCRIPTS, tiers

SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
NOT_IN_XML = dict.fromkeys(range(32), " ")


class Elan(DocumentFormat):
    suffix, rivals = ".eaf", TRANSCRIPTS

    def render(self, segments: Segments) -> str:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        document = Element(
            "ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="", DATE=now, FORMAT="3.0", VERSION="3.0"
        )
        header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
        if not (audio := segments[0][0].audio).command:
            kind = mimetypes.guess_type(audio.path.name)[0] or "audio/*"
            SubElement(
                header, "MEDIA_DESCRIPTOR", MEDIA_URL=audio.path.absolute().as_uri(), MIME_TYPE=kind
            )
        found, order = tiers(segments), SubElement(document, "TIME_ORDER")
        slots: list[tuple[int, str]] = []
        numbers = count(1)
        for tier in found:
            element = SubElement(
                document,
                "TIER",
                LINGUISTIC_TYPE_REF="speech",
                TIER_ID=tier.name.translate(NOT_IN_XML),
            )
            if tier.speaker:
                element.set("PARTICIPANT", tier.speaker.translate(NOT_IN_XML))
            for (start, end, text), number in zip(tier.intervals, numbers, strict=False):
                first, last = f"ts{2 * number - 1}", f"ts{2 * number}"
                slots += [(round(1000 * start), first), (round(1000 * end), last)]
                names = {
                    "ANNOTATION_ID": f"a{number}",
                    "TIME_SLOT_REF1": first,
                    "TIME_SLOT_REF2": last,
                }
                annotation = SubElement(
                    SubElement(element, "ANNOTATION"), "ALIGNABLE_ANNOTATION", names
                )
                SubElement(annotation, "ANNOTATION_VALUE").text = text.translate(NOT_IN_XML)
        for milliseconds, name in sorted(slots, key=lambda slot: slot[0]):
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(milliseconds))
        SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(slots) // 2)
        SubElement(document, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="speech", TIME_ALIGNABLE="true")
        indent(document)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, "unicode")}\n'

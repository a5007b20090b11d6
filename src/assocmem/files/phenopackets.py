"""Patients from GA4GH phenopackets in JSON, versions 1 and 2: their observed and their excluded terms."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from assocmem.files.options import ReadOptions
from assocmem.files.source import Source, ending, open_source
from assocmem.inputs.column_names import LABEL_NAME
from assocmem.inputs.content import Content, Numbering, Piece, Request

_PACKET_FIELDS = ("phenotypicFeatures", "phenotypic_features", "subject", "metaData", "meta_data")


@dataclass(frozen=True)
class _Patient:
    id: str
    observed: list[str]
    excluded: list[str]
    diagnosis: str


@contextmanager
def open_folder(folder: Path, options: ReadOptions) -> Iterator[Source]:
    """Yield a folder of phenopackets as a source, whose stream is empty."""
    with Path(os.devnull).open("rb") as stream:
        yield Source(str(folder), stream, "phenopacket", options)


def phenopacket_content(source: Source, request: Request) -> Content:
    """Read a phenopacket, a family's proband, the members of a cohort or a list, or a folder of those."""
    patients = _patients_in_folder(source) if Path(source.name).is_dir() else _patients_of(source)
    names, diagnoses = Numbering(), [each.diagnosis for each in patients]
    present = names.bits([each.observed for each in patients])
    absent = None if request.store is None else names.bits([each.excluded for each in patients])
    piece = Piece(
        present.widen(len(names)),
        [each.id for each in patients],
        columns={LABEL_NAME: diagnoses} if any(diagnoses) else {},
        absent=absent,
    )
    return Content("phenopackets", iter([piece]), names.vocabulary)


def _patients_in_folder(source: Source) -> list[_Patient]:
    """Read every JSON file in and below a folder. If patients share an id, all get their file's name too."""
    folder, filed = Path(source.name), []
    for path in sorted(path.relative_to(folder) for path in folder.rglob("*") if ending(path) == ".json"):
        if not any(part.startswith(".") for part in path.parts):
            with open_source(folder / path, source.options) as file:
                filed += [(path, patient) for patient in _patients_of(file)]
    if not filed:
        raise source.error("this is a folder, and it holds no phenopackets (.json files)")
    if len({patient.id for _, patient in filed}) < len(filed):
        return [replace(patient, id=f"{path.as_posix()}:{patient.id}") for path, patient in filed]
    return [patient for _, patient in filed]


def _patients_of(source: Source) -> list[_Patient]:
    try:
        document = json.loads("".join(source.chunks()).removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise source.error(f"this is not JSON ({error.msg})", error.lineno) from None
    except RecursionError:
        raise source.error("this JSON is nested too deeply") from None
    stem = Path(source.name.removesuffix(".gz")).stem
    try:
        packets = list(_packets_in(document))
        return [
            _as_patient(packet, stem if len(packets) == 1 else f"{stem}:{number}")
            for number, packet in enumerate(packets, 1)
        ]
    except ValueError as error:
        raise source.error(str(error)) from None


def _packets_in(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, dict):
        document = document.get("members", [document.get("proband", document)])
    for packet in document if isinstance(document, list) else [document]:
        if not isinstance(packet, dict) or not any(field in packet for field in _PACKET_FIELDS):
            raise ValueError('this is no phenopacket: it has no "phenotypicFeatures"')
        yield packet


def _as_patient(packet: dict[str, Any], default_id: str) -> _Patient:
    observed: list[str] = []
    excluded: list[str] = []
    features = _list_at(packet, "phenotypicFeatures") or _list_at(packet, "phenotypic_features")
    for number, feature in enumerate(features, 1):
        if not (term := _text_at(feature, "type", "id")):
            raise ValueError(f'phenotypic feature {number} has no "type" with an "id"')
        # Version 1 says "negated".
        is_excluded = feature.get("excluded", feature.get("negated"))
        if not isinstance(is_excluded, bool | None):
            raise ValueError(f'{term}: "excluded" must be true or false, got {json.dumps(is_excluded):.40}')
        (excluded if is_excluded else observed).append(term)
    diseases = [disease for disease in _list_at(packet, "diseases") if isinstance(disease, dict)]
    diagnoses = {
        *(_text_at(each, "diagnosis", "disease", "id") for each in _list_at(packet, "interpretations")),
        *(_text_at(each, "term", "id") for each in diseases if not each.get("excluded")),
    } - {""}
    return _Patient(
        _text_at(packet, "id") or _text_at(packet, "subject", "id") or default_id,
        observed,
        # A sign that was ruled out at one visit and seen at another has been seen.
        [term for term in excluded if term not in observed],
        diagnoses.pop() if len(diagnoses) == 1 else "",
    )


def _list_at(packet: dict[str, Any], field: str) -> list[Any]:
    if not isinstance(values := packet.get(field) or [], list):
        raise ValueError(f'"{field}" must be a list')
    return values


def _text_at(value: Any, *fields: str) -> str:
    for field in fields:
        value = value.get(field) if isinstance(value, dict) else None
    return value.strip() if isinstance(value, str) else ""

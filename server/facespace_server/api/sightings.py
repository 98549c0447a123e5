"""The handlers of the Sightings service. Its proto documents each call."""

from dataclasses import dataclass
from functools import partial

from google.protobuf.timestamp_pb2 import Timestamp

from facespace import limits
from facespace.errors import FacespaceError, InvalidInputError
from facespace.v1 import gallery_pb2, recognition_pb2
from facespace.v1 import sightings_pb2 as pb
from facespace_server.api import requests
from facespace_server.api.admin import gallery_reply
from facespace_server.api.calls import Call
from facespace_server.api.replies import next_page_token, next_sorted_page_token, reply
from facespace_server.galleries import batches, text
from facespace_server.galleries.catalogue import Catalogue
from facespace_server.galleries.sightings.groups import Detail, Grouper
from facespace_server.galleries.sightings.history import Filter, History
from facespace_server.galleries.sightings.naming import Namer
from facespace_server.imaging import Networks
from facespace_server.imaging.framing import PHOTO
from facespace_server.recognition.grouping import photos
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec

_MIN_SIZE = 2


@dataclass(frozen=True)
class SightingHandlers:
    networks: Networks
    catalogue: Catalogue
    history: History
    grouper: Grouper
    namer: Namer

    def keep_sightings(self, call: Call, request: pb.KeepSightingsRequest) -> gallery_pb2.Gallery:
        if not request.HasField("days"):
            raise InvalidInputError("The request has no days. Give some, or 0 to keep none.")
        most = request.limit if request.HasField("limit") else None
        self.history.keep(call.author, call.gallery, request.days, most)
        return gallery_reply(self.catalogue.gallery(call.gallery))

    def list_sightings(
        self, call: Call, request: pb.ListSightingsRequest
    ) -> pb.ListSightingsResponse:
        after, size = requests.sort_key(request), requests.page_size(request)
        known = request.known if request.HasField("known") else None
        wanted = _filter(request)._replace(known=known)
        rows = self.history.page(
            call.gallery, request.subject, wanted, after, size, with_crops=request.crops
        )
        token = next_sorted_page_token([(row.time, row.id) for row in rows], size)
        return reply(pb.ListSightingsResponse, sightings=rows, next_page_token=token)

    def get_sighting(self, call: Call, request: pb.GetSightingRequest) -> pb.Sighting:
        return reply(pb.Sighting, self.history.sighting(call.gallery, request.sighting_id))

    def delete_sighting(
        self, call: Call, request: pb.DeleteSightingRequest
    ) -> recognition_pb2.Erasure:
        done = self.history.delete(call.author, call.gallery, request.sighting_id)
        return reply(recognition_pb2.Erasure, done)

    def move_sightings(
        self, call: Call, request: pb.MoveSightingsRequest
    ) -> pb.MoveSightingsResponse:
        subject = request.subject if request.HasField("subject") else None
        ids = self.history.move(call.author, call.gallery, _sighting_ids(request), subject)
        return pb.MoveSightingsResponse(sighting_ids=ids)

    def list_attendance(
        self, call: Call, request: pb.ListAttendanceRequest
    ) -> pb.ListAttendanceResponse:
        page, wanted = requests.page(request), _filter(request)
        rows = self.history.attendance(call.gallery, wanted, *page, with_crops=request.crops)
        token = next_page_token([row.subject_id for row in rows], page.size)
        return reply(pb.ListAttendanceResponse, subjects=rows, next_page_token=token)

    def list_groups(self, call: Call, request: pb.ListGroupsRequest) -> pb.ListGroupsResponse:
        after, size = requests.sort_key(request), requests.page_size(request)
        min_size, detail = request.min_size or _MIN_SIZE, _detail(request)
        page = self.grouper.page(call.gallery, min_size, after, size, detail, call.check_active)
        token = next_sorted_page_token([(group.size, group.id) for group in page.groups], size)
        return reply(pb.ListGroupsResponse, page, next_page_token=token)

    def get_group(self, call: Call, request: pb.GetGroupRequest) -> pb.Group:
        return reply(pb.Group, self.grouper.group(call.gallery, request.group_id, _detail(request)))

    def name_group(self, call: Call, request: pb.NameGroupRequest) -> pb.NameGroupResponse:
        done = self.namer.name_group(
            call.author, call.gallery, request.group_id, request.subject, new=request.new
        )
        return reply(pb.NameGroupResponse, done)

    def remove_from_group(
        self, call: Call, request: pb.RemoveFromGroupRequest
    ) -> pb.RemoveFromGroupResponse:
        self.grouper.remove(call.author, call.gallery, _sighting_ids(request))
        return pb.RemoveFromGroupResponse()

    def dismiss_group(self, call: Call, request: pb.DismissGroupRequest) -> pb.DismissGroupResponse:
        size = self.grouper.dismiss(
            call.author, call.gallery, request.group_id, erase=request.erase
        )
        return pb.DismissGroupResponse(sightings=size)

    def embed_faces(self, call: Call, request: pb.EmbedFacesRequest) -> pb.EmbedFacesResponse:
        codec = EmbeddingCodec.choose(PHOTO, self.networks)
        embed = partial(photos.embed, codec=codec, with_crops=request.crops)
        found = batches.attempt_each(embed, requests.each(requests.source, request.images), PHOTO)
        results = [
            {"failure" if isinstance(each, FacespaceError) else "faces": each} for each in found
        ]
        return reply(pb.EmbedFacesResponse, results=results)

    def group_faces(self, call: Call, request: pb.GroupFacesRequest) -> pb.GroupFacesResponse:
        remedy = "Group them in parts."
        limits.check("The request", len(request.photos), limits.GROUPED_FACES, "photos", remedy)
        embeddings = [photo.embeddings for photo in request.photos]
        limits.check(
            "The request", sum(map(len, embeddings)), limits.GROUPED_FACES, "faces", remedy
        )
        codec = EmbeddingCodec.choose(PHOTO, self.networks)
        numbers = photos.group(embeddings, codec, call.check_active)
        return pb.GroupFacesResponse(groups=numbers, warning=codec.warning)


def _sighting_ids(request: pb.MoveSightingsRequest | pb.RemoveFromGroupRequest) -> list[int]:
    if not (ids := list(request.sighting_ids)):
        raise InvalidInputError("The request names no sighting. Give the ids of some.")
    limits.check("The request", len(ids), limits.PAGE_SIZE, "sightings", "Send fewer at a time.")
    return ids


def _filter(request: pb.ListSightingsRequest | pb.ListAttendanceRequest) -> Filter:
    since = _seconds(request.since) if request.HasField("since") else None
    until = _seconds(request.until) if request.HasField("until") else None
    return Filter(since, until, text.label(request.label, "The label"))


def _seconds(time: Timestamp) -> float:
    return time.seconds + time.nanos / 1e9


def _detail(request: pb.ListGroupsRequest | pb.GetGroupRequest) -> Detail:
    return Detail(request.sightings_per_group or None, request.crops)

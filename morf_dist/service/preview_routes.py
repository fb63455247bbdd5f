"""An upload as any browser can show it.

The search token may ask too: the answer is the client's own image, and a search decodes as much.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import cv2
from fastapi import APIRouter, Request, Response

from morf_dist.inputs.decoding import decode, encode
from morf_dist.service.uploads import IMAGE_BODY, one_upload

LONGEST_SIDE = 1280


def preview_routes() -> APIRouter:
    router = APIRouter(tags=["faces"])
    # One at a time, since a decoded photo can take a gigabyte.
    in_turn = ThreadPoolExecutor(1, thread_name_prefix="morf-preview")

    @router.post(
        "/preview",
        openapi_extra=IMAGE_BODY,
        response_class=Response,
        responses={200: {"content": {"image/jpeg": {}}}},
    )
    async def preview(request: Request) -> Response:
        """An image of any format that the service reads, as a small upright JPEG.

        The headers `Image-Width` and `Image-Height` give the full size, to which boxes refer.
        """
        upload = await one_upload(request)
        return await asyncio.wrap_future(in_turn.submit(_preview, upload.data))

    return router


def _preview(data: bytes) -> Response:
    pixels = decode(data)
    height, width = pixels.shape[:2]
    zoom = min(1, LONGEST_SIDE / max(width, height))
    size = [max(1, round(side * zoom)) for side in (width, height)]
    return Response(
        encode(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), "JPEG"),
        headers={"Image-Width": str(width), "Image-Height": str(height)},
        media_type="image/jpeg",
    )

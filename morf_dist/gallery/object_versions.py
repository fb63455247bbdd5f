"""A versioned bucket keeps what was deleted from it. obstore cannot reach that; botocore can."""

from collections.abc import Iterator
from typing import Any

from morf_dist.core.boto import s3_client, send
from morf_dist.core.errors import MorfError
from morf_dist.core.storage import bucket_and_key, explained, open_store
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.log import manifest_name
from morf_dist.gallery.nodes import METADATA

_MOST_PER_REQUEST = 1000


def delete_old_versions(gallery: Gallery) -> None:
    """Deletes the old versions of all files but live segments'. No current file is touched."""
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, prefix = bucket_and_key(gallery.segments.location)
    live = {f"{prefix}/{key}/" for key in gallery.snapshot().segments}
    try:
        client = s3_client()
        for folder in _listed(client, "CommonPrefixes", bucket, f"{prefix}/", Delimiter="/"):
            if folder["Prefix"] not in live:
                _delete_below(client, bucket, folder["Prefix"])
    except ClientError as error:
        # A role on a plain bucket need not be allowed to list versions, nor a server able to.
        refused = error.operation_name == "ListObjectVersions" and (
            error.response["Error"]["Code"] in ("AccessDenied", "NotImplemented")
        )
        if not refused or _has_versions(gallery):
            raise _failure(bucket, error) from error
    except BotoCoreError as error:
        raise _failure(bucket, error) from error


def _listed(client: Any, what: str, bucket: str, prefix: str, **options: str) -> Iterator[Any]:
    while True:
        page = send(client.list_object_versions, Bucket=bucket, Prefix=prefix, **options)
        yield from page.get(what, [])
        if not page["IsTruncated"]:
            return
        for marker in ("KeyMarker", "VersionIdMarker"):
            options.pop(marker, None)
            if value := page.get(f"Next{marker}"):
                options[marker] = value


def _delete_below(client: Any, bucket: str, prefix: str) -> None:
    # Markers are listed first and deleted last: without its marker, an old version is current.
    markers = list(_listed(client, "DeleteMarkers", bucket, prefix))
    old = [file for file in _listed(client, "Versions", bucket, prefix) if not file["IsLatest"]]
    for files in (old, markers):
        keys = [{"Key": file["Key"], "VersionId": file["VersionId"]} for file in files]
        for start in range(0, len(keys), _MOST_PER_REQUEST):
            batch = {"Objects": keys[start : start + _MOST_PER_REQUEST], "Quiet": True}
            answer = send(client.delete_objects, Bucket=bucket, Delete=batch)
            for error in answer.get("Errors", []):
                raise _failure(bucket, f"{error['Key']}: {error['Message']}")


def _has_versions(gallery: Gallery) -> bool:
    """Whether versioning was on at the gallery's creation or at its latest commit."""
    names = (METADATA, f"log/{manifest_name(gallery.snapshot().version)}/{METADATA}")
    with explained("read", gallery.location):
        store = open_store(gallery.location)
        return any(store.head(name)["version"] not in (None, "null") for name in names)


def _failure(bucket: str, cause: object) -> MorfError:
    return MorfError(
        f"old object versions in the bucket {bucket} may still hold them: {cause}. Deleting them "
        "takes s3:ListBucketVersions, s3:DeleteObjectVersion and no object lock"
    )

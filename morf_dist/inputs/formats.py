"""Telling photos and videos from other files, by their names and by their first bytes."""

import re

START = 600
"""How many bytes of a file it takes to tell."""

IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "png", "pgm", "ppm", "pbm", "pnm", "tif", "tiff", "bmp"}
    | {"gif", "webp", "avif", "heic", "heif", "hif", "jp2", "j2k", "j2c", "jpf", "jpx", "mpo"}
)
RAW_SUFFIXES = frozenset(
    {"3fr", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "gpr", "iiq", "kdc", "mef", "mrw"}
    | {"nef", "nrw", "orf", "pef", "raf", "rw2", "rwl", "sr2", "srf", "srw", "x3f"}
)
VIDEO_SUFFIXES = frozenset(
    {"mp4", "m4v", "mov", "3gp", "mkv", "webm", "avi", "wmv", "asf", "flv", "ogv", "mpg", "mpeg"}
    | {"ts", "mts", "m2ts", "h264", "264", "h265", "265", "hevc", "mjpg", "mjpeg", "y4m", "dav"}
    | {"vob", "vro", "tod", "m2v", "3g2", "mxf", "dv", "rmvb", "wtv"}
)

# Formats of photos that are not read: the extensions of each, and how its files start.
_UNREAD = {
    "JPEG XL": ("jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    "JPEG XR": ("jxr wdp hdp", rb"II\xbc\x01"),
    "JPEG-LS": ("jls", rb"\xff\xd8\xff\xf7"),
    "Photoshop": ("psd psb", rb"8BPS\0"),
    "GIMP": ("xcf", rb"gimp xcf "),
    "OpenEXR": ("exr", rb"\x76\x2f\x31\x01"),
    "Radiance HDR": ("", rb"#\?(RADIANCE|RGBE)"),
    "DICOM": ("dcm", rb".{128}DICM"),
    "BPG": ("bpg", rb"BPG\xfb"),
    "QOI": ("qoi", rb"qoif"),
    "PAM": ("", rb"P7\n"),
    "Colour PFM": ("", rb"PF\n\d"),
    "Sun raster": ("", rb"\x59\xa6\x6a\x95"),
    "SGI": ("sgi", rb"\x01\xda[\0\x01][\x01\x02]"),
    "PCX": ("pcx", None),
    "Targa": ("tga", None),
    "camera RAW": (" ".join(RAW_SUFFIXES), rb"....ftypcrx |FUJIFILMCCD-RAW|IIRO|IIU\0"),
}
_UNREAD_SUFFIXES = {each: name for name, (own, _) in _UNREAD.items() for each in own.split()}

_IMAGE = re.compile(
    rb"""\xff\xd8\xff | \x89PNG\r\n | GIF8[79]a | RIFF....WEBP
    | II[*+]\0 | MM\0[*+]                                  # TIFF
    | BM.{12}[\x0c-\x7c]\0\0\0
    | P[1-6f]\s+[\d\#]                                     # PGM and its kin
    | \0\0\0\x0cjP\x20\x20 | \xff\x4f\xff\x51              # JPEG 2000
    | ....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)               # AVIF and HEIC
    """,
    re.VERBOSE | re.DOTALL,
)
_VIDEO = re.compile(
    rb"""....ftyp(?!M4[ABP]|F4[AB]) | \0...(moov|mdat|wide|styp)  # MP4 and QuickTime, not sound
    | \x1a\x45\xdf\xa3                                     # Matroska and WebM
    | RIFF....(AVI\x20|CDXA|AMV\x20)
    | \x30\x26\xb2\x75\x8e\x66\xcf\x11                     # ASF and WMV
    | \0\0\x01[\xb0\xb3\xba]                               # MPEG program streams: MOD, VOB
    | (G[^G].{186}){3} | (....G[^G].{186}){3}              # MPEG transport streams
    | \0\0\0\x01(\x09[\x10\xf0]|[\x27\x47\x67][BMXdnz]|[\x40\x46]\x01)  # Bare H.264 and H.265
    | \x06\x0e\x2b\x34\x02\x05                             # MXF
    | \x1f\x07\0[\x3f\xbf]                                 # DV
    | OggS.*\x80theora | FLV\x01 | \.RMF | DKIF | YUV4MPEG2
    | DHAV | DAHUA | IMKH                                  # Security cameras' recorders
    """,
    re.VERBOSE | re.DOTALL,
)


def suffix(path: str) -> str:
    """The extension of `path`, in lower case and without its dot."""
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def format_by_name(path: str) -> str | None:
    """One of "image", "video", the name of a format of photos that is not read, or None."""
    extension = suffix(path)
    if extension in IMAGE_SUFFIXES:
        return "image"
    return "video" if extension in VIDEO_SUFFIXES else _UNREAD_SUFFIXES.get(extension)


def format_by_content(data: bytes) -> str | None:
    """As `format_by_name`, for a file that starts with `data`."""
    start = data[:START]
    for name, (_, signature) in _UNREAD.items():
        if signature and re.match(signature, start, re.DOTALL):
            return name
    if _IMAGE.match(start):
        return "image"
    return "video" if _VIDEO.match(start) else None


def not_read(format: str) -> str:
    """Why a file in a format other than "image" cannot be used as a photo."""
    if format == "video":
        return "it is a video, which only identify takes, by its path; save a frame as a photo"
    return f"{format} files are not read; export it as JPEG"

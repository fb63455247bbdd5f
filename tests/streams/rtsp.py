"""A small RTSP camera on loopback: H.264 over TCP, behind a password."""

import base64
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av

PASSWORD = "s3cr@t!"
RATE = 25

_DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    "a=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
)


@contextmanager
def camera(*sessions, stall=False):
    """The URL of a camera that plays one list of frames to each connection, and then refuses.

    After its frames it hangs up, or with `stall` goes silent.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.sessions = [_encoded(frames) for frames in sessions]
        server.stall, server.over = stall, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"rtsp://admin:{PASSWORD}@127.0.0.1:{server.server_address[1]}/door"
        finally:
            server.over.set()
            server.shutdown()


def _encoded(frames):
    """The NAL units of each frame, each small enough for one packet."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = frames[0].shape
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, RATE)
    encoder.options = {"tune": "zerolatency", "crf": "18", "x264-params": "slice-max-size=1200"}
    packets = [p for f in frames for p in encoder.encode(av.VideoFrame.from_ndarray(f, "gray"))]
    return [[unit.rstrip(b"\0") for unit in bytes(p).split(b"\0\0\1")[1:]] for p in packets]


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        login = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        while self.server.sessions and (request := self.rfile.readline().decode().split()):
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = dict(line.split(": ", 1) for line in lines)
            if headers.get("Authorization") != login:
                self._reply(headers, "401 Unauthorized", 'WWW-Authenticate: Basic realm="door"')
            elif request[0] == "DESCRIBE":
                self._reply(headers, "200 OK", "Content-Type: application/sdp", _DESCRIPTION)
            elif request[0] == "SETUP":
                self._reply(headers, "200 OK", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
            else:
                self._reply(headers, "200 OK", "Public: DESCRIBE, SETUP, PLAY")
                if request[0] == "PLAY":
                    with suppress(ConnectionError):
                        self._play(self.server.sessions.pop(0))
                    return

    def _reply(self, request, status, header, body=""):
        lines = [f"RTSP/1.0 {status}", f"CSeq: {request['CSeq']}", "Session: 1", header]
        self.wfile.write("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())

    def _play(self, frames):
        sequence = 0
        for number, units in enumerate(frames):
            for at, unit in enumerate(units, 1):
                kind, sequence = 96 | (at == len(units)) << 7, sequence + 1
                header = struct.pack(">BBHII", 0x80, kind, sequence, number * 90_000 // RATE, 1)
                self.wfile.write(b"$\0" + struct.pack(">H", 12 + len(unit)) + header + unit)
            time.sleep(1 / RATE)
        if self.server.stall:
            self.server.over.wait()

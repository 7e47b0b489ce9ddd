"""Tests the HTTP/2 flow-control windows that clients grant to a server."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import sparsewire
from servers import TIMEOUT_SECONDS, Server

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM, END_HEADERS = 1, 4
SETTINGS_INITIAL_WINDOW_SIZE = 4


def encode_frame(frame_type, flags, stream_id, payload):
    return struct.pack(">IBI", len(payload) << 8 | frame_type, flags, stream_id) + payload


def encode_empty_request(method):
    """Returns the frames of a call on stream 1, with literal headers and one empty message."""
    headers = {
        b":method": b"POST",
        b":scheme": b"http",
        b":path": b"/sparsewire.v1.Sparsewire/" + method,
        b":authority": b"localhost",
        b"content-type": b"application/grpc",
        b"te": b"trailers",
    }
    block = b"".join(
        bytes([0, len(name), *name, len(value), *value]) for name, value in headers.items()
    )
    message = bytes(5)  # The compression flag and the length.
    return encode_frame(HEADERS, END_HEADERS, 1, block) + encode_frame(DATA, END_STREAM, 1, message)


def read_frames(stream):
    """Yields the type, stream ID and payload of each frame."""
    while True:
        length_and_type, _, stream_id = struct.unpack(">IBI", stream.read(9))
        yield length_and_type & 0xFF, stream_id, stream.read(length_and_type >> 8)


def read_connection_window_increment(stream):
    stream.read(len(PREFACE))
    return next(
        int.from_bytes(payload)
        for frame_type, stream_id, payload in read_frames(stream)
        if frame_type == WINDOW_UPDATE and stream_id == 0
    )


def test_connection_window_holds_many_messages():
    """With a window of one message, a download would take a round trip for each 256 KiB."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(TIMEOUT_SECONDS)
        with sparsewire.Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            pool.submit(client.info)  # Closing the client cancels it.
            connection, _ = listener.accept()
            connection.settimeout(TIMEOUT_SECONDS)
            with connection, connection.makefile("rb") as stream:
                assert read_connection_window_increment(stream) > 2 << 20


def test_stall_timeout_applies_to_a_reply_that_is_sent_with_the_status():
    """With the default --stall-timeout, the first keepalive ping would precede the reset."""
    with Server("--stall-timeout", "0.2") as server:
        host, port = server.address.split(":")
        connection = socket.create_connection((host, int(port)), TIMEOUT_SECONDS)
        with connection, connection.makefile("rb") as stream:
            zero_window = struct.pack(">HI", SETTINGS_INITIAL_WINDOW_SIZE, 0)
            connection.sendall(PREFACE + encode_frame(SETTINGS, 0, 0, zero_window))
            connection.sendall(encode_empty_request(b"GetServerInfo"))
            frame_types = (frame_type for frame_type, _, _ in read_frames(stream))
            assert next(each for each in frame_types if each in (RST_STREAM, PING)) == RST_STREAM

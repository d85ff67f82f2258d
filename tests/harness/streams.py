"""A client for the event stream."""

import http.client
import json
import socket


class Listener:
    def __init__(self, port, headers, query=""):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        self.connection.request("GET", f"/api/v2/events/stream?{query}", headers=headers)
        self.socket = self.connection.sock
        self.reply = self.connection.getresponse()
        self.status, self.last_id = self.reply.status, None

    def message(self):
        """The next message's fields, with a comment under "". None once the stream has ended."""
        fields = {}
        while (line := self.reply.readline().decode()) != "\n":
            if not line.endswith("\n"):
                return None
            name, _, value = line.rstrip("\n").partition(":")
            fields[name] = value.removeprefix(" ")
        self.last_id = fields.get("id", self.last_id)
        return fields

    def event(self, name=None):
        """The data of the next message of this name. Events have none."""
        while (message := self.message()) is not None:
            if "data" in message and message.get("event") == name:
                return json.loads(message["data"])
        return None

    def events(self, count):
        return [self.event() for _ in range(count)]

    def close(self, *, abruptly=False):
        if abruptly:  # with a reset in place of a goodbye
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        self.reply.close()
        self.connection.close()

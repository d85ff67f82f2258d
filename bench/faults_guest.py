"""A guest that bears witness: it notes when it boots, is signalled and dies. Half of them ignore the signal."""

import os
import signal
import sys
import time
import zlib

run = os.environ["SPOTWEB_RUN"].replace("/", ".")
record = os.open(f"{sys.argv[1]}/{run}", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def note(what):
    os.write(record, f"{what} {time.time()}\n".encode())


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
alive, _held_open = os.pipe()
if not os.fork():  # nothing can note its own SIGKILL, so a child outside its process group does
    os.setsid()
    os.chdir("/")
    os.close(_held_open)
    os.read(alive, 1)
    note("died")
    os._exit(0)

note("booted")
while signal.sigwait([signal.SIGTERM]):
    note("signalled")
    if zlib.crc32(os.environ["SPOTWEB_SERVER"].encode()) % 2:
        note("obeyed")
        os._exit(0)

"""Runs a command as a strict sandbox would: unable to open the netlink socket that tells who owns a connection.

Usage: without_netlink.py PROGRAM [ARGUMENT...]
"""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys

SOCKET_CALL = {"x86_64": 41, "aarch64": 198}[platform.machine()]
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000, 0x7FFF0000
SET_NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER_MODE = 38, 22, 2

# Each is an operation, how far to jump if true and if false, and an operand.
FILTER = [
    (LOAD, 0, 0, 0),  # the call's number
    (JUMP_IF_EQUAL, 0, 3, SOCKET_CALL),
    (LOAD, 0, 0, 16),  # its first argument
    (JUMP_IF_EQUAL, 0, 1, socket.AF_NETLINK),
    (RETURN, 0, 0, FAIL | errno.EAFNOSUPPORT),
    (RETURN, 0, 0, ALLOW),
]

instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in FILTER))
program = struct.pack("HP", len(FILTER), ctypes.addressof(instructions))
prctl = ctypes.CDLL(None).prctl
if prctl(SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0) or prctl(SET_SECCOMP, FILTER_MODE, program, 0, 0):
    sys.exit("the filter was refused")
os.execv(sys.argv[1], sys.argv[1:])

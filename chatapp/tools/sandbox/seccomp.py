"""Which system calls a process may make. Whatever is not listed fails with EPERM.

There is no way to start a process or a thread, since the limit on those does not bind root. Nor is
there shared memory, which would outlast its mapping and write to files uncounted.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import socket
import termios
from collections.abc import Iterator

_HARMLESS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 fsync fdatasync
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir rename renameat renameat2 unlink unlinkat rmdir ftruncate
    brk munmap mremap mprotect madvise futex rseq set_robust_list
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer pause
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    sendto recvfrom getsockname
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    getpid gettid getuid geteuid getgid getegid getrlimit getrandom uname sysinfo
    sched_getaffinity sched_yield exit exit_group
""".split()
# Left out above all: what names a process to be signalled when a descriptor is ready.
_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD),
    *(fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK),
)
_IOCTLS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO)

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_UNEQUAL, _MASKED_EQUAL = 1, 7
_ALL_BITS = 2**64 - 1

_Condition = tuple[int, int, int]  # an argument's position, a mask, and the value under the mask


class _Comparison(ctypes.Structure):
    _fields_ = [
        ("position", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


def _rules() -> Iterator[tuple[str, list[_Condition]]]:
    yield from ((name, []) for name in _HARMLESS)
    yield from (("fcntl", [(1, _ALL_BITS, command)]) for command in _FCNTLS)
    yield from (("ioctl", [(1, _ALL_BITS, request)]) for request in _IOCTLS)
    yield from ((name, [(0, _ALL_BITS, os.getpid())]) for name in ("kill", "tgkill"))
    for name, flags in (("open", 1), ("openat", 2)):
        # Before its third version, Landlock lets a file be emptied by opening it to read.
        # In every version, it lets any file or device be opened neither to read nor to write.
        yield name, [(flags, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)]
        yield from ((name, [(flags, os.O_ACCMODE, mode)]) for mode in (os.O_WRONLY, os.O_RDWR))
    for name, mode in (("mkdir", 1), ("mkdirat", 2)):  # only folders that can be cleared away
        yield name, [(mode, 0o700, 0o700)]
    yield "mmap", [(3, mmap.MAP_SHARED, 0)]
    yield "prlimit64", [(0, _ALL_BITS, 0), (2, _ALL_BITS, 0)]  # reading its own
    # asyncio needs a pair. One of streams, unlike one of datagrams, can reach nothing else.
    yield "socketpair", [(0, _ALL_BITS, socket.AF_UNIX), (1, 0xF, socket.SOCK_STREAM)]


def restrict() -> None:
    """For good. A call in another architecture's numbering ends the process."""
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise OSError("libseccomp is missing. Install the package libseccomp2.") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_FAIL_WITH | errno.EPERM))

    def add(action: int, name: str, *tests: _Comparison) -> None:
        if (number := library.seccomp_syscall_resolve_name(name.encode())) >= 0:  # if it exists
            array = (_Comparison * len(tests))(*tests)
            _check(library.seccomp_rule_add_array(context, action, number, len(tests), array))

    for name, conditions in _rules():
        add(_ALLOW, name, *(_Comparison(at, _MASKED_EQUAL, *masked) for at, *masked in conditions))
    # Landlock does not cover these, and copying a file needs them. They succeed, and do nothing.
    for name in ("chmod", "fchmod", "fchmodat", "listxattr", "llistxattr"):
        add(_FAIL_WITH | 0, name)
    add(_FAIL_WITH | 0, "utimensat", _Comparison(2, _UNEQUAL, 0, 0))  # but not as `touch` calls it
    _check(library.seccomp_load(context))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(f"The seccomp filter was refused: {os.strerror(-result)}.")

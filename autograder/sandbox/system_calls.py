"""seccomp: the system calls that computing needs. Every other one fails."""

import errno
import fcntl
import os
import signal
import termios

import pyseccomp as seccomp
from pyseccomp import EQ, MASKED_EQ, NE, Arg

MEMORY = "brk mmap mprotect mremap munmap madvise mbind get_mempolicy membarrier"
THREADS = "futex rseq set_robust_list set_tid_address sched_yield sched_getaffinity getcpu exit exit_group"
SIGNALS = "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall"
TIME = "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times poll ppoll select pselect6"
FACTS = "getpid getppid gettid getuid geteuid getgid getegid getrandom getrlimit getrusage sysinfo uname getcwd"
# Landlock decides which files. It does not guard modes, owners or times, so those calls are left out.
FILES = (
    "read readv pread64 write writev pwrite64 lseek dup getdents64 ftruncate stat lstat fstat newfstatat statx "
    "access faccessat faccessat2 readlink readlinkat unlink unlinkat rmdir rename renameat renameat2 chdir"
)
CLONE_THREAD = 0x10000
PR_SET_NAME, PR_GET_NAME = 15, 16


def restrict_system_calls(reply_descriptor: int) -> None:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow(name: str, *conditions: Arg) -> None:
        rules.add_rule(seccomp.ALLOW, name, *conditions)

    for name in " ".join([MEMORY, THREADS, SIGNALS, TIME, FACTS, FILES]).split():
        allow(name)
    # Threads, but no processes. clone3 hides its flags from a filter; told that it is absent, libc uses clone.
    allow("clone", Arg(0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    # Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
    for name, flags in [("open", 1), ("openat", 2)]:
        allow(name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            allow(name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))
    # No folder that the grader could not look into.
    allow("mkdir", Arg(1, MASKED_EQ, 0o700, 0o700))
    allow("mkdirat", Arg(2, MASKED_EQ, 0o700, 0o700))
    # An answer can neither SIGKILL itself nor hang up, so a child that dies so was killed from outside.
    allow("kill", Arg(0, EQ, os.getpid()), Arg(1, NE, signal.SIGKILL))
    allow("tgkill", Arg(0, EQ, os.getpid()), Arg(2, NE, signal.SIGKILL))
    allow("close", Arg(0, NE, reply_descriptor))
    allow("prlimit64", Arg(2, EQ, 0))  # Reading limits, not raising them.
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC):
        allow("fcntl", Arg(1, EQ, command))
    for request in (termios.FIOCLEX, termios.TCGETS):
        allow("ioctl", Arg(1, EQ, request))
    for option in (PR_SET_NAME, PR_GET_NAME):
        allow("prctl", Arg(0, EQ, option))
    rules.load()

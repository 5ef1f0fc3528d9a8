"""The core must start on Windows, where it has not been run; so its source is read for what Windows lacks."""

import ast
from pathlib import Path

import roundsman

MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios"}
NAMES = {
    "os": "O_DIRECTORY O_NOFOLLOW O_NONBLOCK chown fchmod fdatasync fork geteuid getloadavg getuid killpg mkfifo nice "
    "pread sched_getaffinity sched_setaffinity setpriority setsid statvfs uname",
    "signal": "SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGUSR1 alarm pthread_kill setitimer",
    "socket": "AF_UNIX MSG_DONTWAIT SO_REUSEPORT TCP_USER_TIMEOUT",
    "select": "epoll poll",
    "time": "clock_gettime tzset",
}


def posix_only(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from MODULES & {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            lacking = NAMES.get(node.module, "").split()
            yield from (each.name for each in node.names if node.module in MODULES or each.name in lacking)
        elif isinstance(node, ast.Attribute) and node.attr in NAMES.get(getattr(node.value, "id", ""), "").split():
            if f'hasattr({node.value.id}, "{node.attr}")' not in source:
                yield node.attr
        elif isinstance(node, ast.keyword) and node.arg in ("preexec_fn", "pass_fds"):
            yield node.arg


def test_no_posix_only_call_is_made_unasked():
    assert sorted(posix_only("import fcntl\nfrom os import fork\nos.nice(1)")) == ["fcntl", "fork", "nice"]
    files = Path(roundsman.__file__).parent.rglob("*.py")
    assert [(path.name, name) for path in files for name in posix_only(path.read_text("utf-8"))] == []

"""How every job starts: `python -P launch.py MODULE ARGUMENT...` calls `main()` in a module of this file's package.

Importing the libraries takes longer than most jobs do. So a run keeps one server that has imported them, and a job on
the same machine is a fork of it. A job on a cluster or in a conda environment imports them itself.
This file imports little, because each job pays for it.
"""

import gc
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import chdir, suppress
from functools import cache
from importlib import import_module, util

SERVER_VARIABLE = "PRIMUM_SERVER"  # the folder of the server's socket, which only the user can enter
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
PRELOADED = (
    *("primum.workflow.steps", "primum.report"),
    *("primum.data.clean", "primum.estimate.nuisances", "primum.search.pluc.solve", "primum.summary.study_summary"),
    *("jsonschema", "charset_normalizer", "lightgbm", "scipy.optimize", "sklearn.linear_model"),
)
LIFELINE = 0  # the server's standard input: a pipe that closes when the run ends, however it ends


def command(python: str = sys.executable) -> list[str]:
    return [python, "-P", os.path.abspath(__file__)]


@cache
def start_server() -> None:
    """Jobs that this process starts from now on are forks. They queue until the server has its libraries."""
    import atexit
    import subprocess
    import tempfile

    folder = tempfile.TemporaryDirectory(prefix="primum-", ignore_cleanup_errors=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder.name):  # a socket's whole path may be too long
            listener.bind("socket")
        listener.listen(socket.SOMAXCONN)
        serving = [*command(), "--serve", str(listener.fileno()), folder.name]
        server = subprocess.Popen(serving, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], process_group=0)
    os.environ[SERVER_VARIABLE] = folder.name
    for last_first in (folder.cleanup, server.wait, server.kill):
        atexit.register(last_first)


def serve(listener: socket.socket, folder: str) -> None:
    gc.disable()
    for module in PRELOADED:
        with suppress(Exception):  # the job that needs it will say what is wrong
            import_module(module)
    gc.freeze()  # or each fork would copy the libraries' memory in its search for garbage
    gc.enable()
    signal.signal(signal.SIGCHLD, reap)
    while LIFELINE not in select.select([LIFELINE, listener.fileno()], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                listener.close()
                answer(client)
    os.unlink(os.path.join(folder, "socket"))
    os.rmdir(folder)


def reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def answer(client: socket.socket) -> None:
    """Be the client's job: in its folder, with its output, and for no longer than it and the run last."""
    status = 1
    try:
        _, (output, errors), _, _ = socket.recv_fds(client, 1, 2)
        os.dup2(output, 1)
        os.dup2(errors, 2)
        request = client.makefile("rb")
        folder, *arguments = map(os.fsdecode, request.read(int(request.readline())).split(b"\0"))
        os.chdir(folder)
        threading.Thread(target=end_with_any, args=([LIFELINE, client.fileno()],), daemon=True).start()
        status = run(arguments)
        client.sendall(bytes([status]))
    finally:
        os._exit(status)


def ask(folder: str, arguments: list[str]) -> int:
    request = b"\0".join(map(os.fsencode, [os.getcwd(), *arguments]))
    os.chdir(folder)
    with socket.socket(socket.AF_UNIX) as server:
        server.connect("socket")
        socket.send_fds(server, [b"."], [1, 2])
        server.sendall(b"%d\n%b" % (len(request), request))
        if status := server.recv(1):
            return status[0]
    sys.exit("The job was killed. The system does that when memory runs out: try fewer cores.")


def run(arguments: list[str]) -> int:
    sys.argv = arguments
    try:
        import_module(arguments[0]).main()
    except SystemExit as stop:
        print(stop, file=sys.stderr)
        return 1
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def end_with_any(descriptors: list[int]) -> None:
    select.select(descriptors, [], [])
    os._exit(1)


def end_with(parent: int) -> None:
    """A job of a run that was killed would otherwise go on beside the run that resumes it."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def import_own_package() -> None:
    """This Python may be a conda environment's, which has no Primum, or have another copy of it installed."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = util.spec_from_file_location("primum", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["primum"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["primum"])


def main(arguments: list[str]) -> None:
    if arguments[0] != "--serve" and SERVER_VARIABLE in os.environ:
        os._exit(ask(os.environ[SERVER_VARIABLE], arguments))
    # Sums taken in one order give the same bytes on any number of cores.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    import_own_package()
    if arguments[0] == "--serve":
        serve(socket.socket(fileno=int(arguments[1])), arguments[2])
    else:
        threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
        os._exit(run(arguments))  # Python would search every library for garbage on its way out


if __name__ == "__main__":
    main(sys.argv[1:])

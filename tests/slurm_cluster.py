"""A real two-node SLURM cluster for tests, in a network namespace of its own. It needs root."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from support import call, wait_for


def what_is_lacking(accounting):
    programs = ["slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter"] + [
        "slurmdbd",
        "mariadbd",
    ] * accounting
    if missing := [name for name in programs if not shutil.which(name)]:
        return f"a test cluster needs {', '.join(missing)}"
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "a test cluster needs root, with the right to make a network namespace"
    return None


class Cluster:
    def __init__(self, home, accounting, stack):
        self.home, self.accounting, self._stack, self.daemons = home, accounting, stack, {}
        self.prefix = []
        holder = self._start("network", "unshare", "--net", "sh", "-c", "touch $0; exec sleep infinity", home / "ready")
        wait_for((home / "ready").exists)
        self.prefix = ["nsenter", f"--net=/proc/{holder.pid}/ns/net", "env", f"SLURM_CONF={home}/slurm.conf"]
        self.call("ip", "link", "set", "lo", "up")
        self.call("ip", "address", "add", "127.0.0.9/8", "dev", "lo")  # The resolver wants one besides 127.0.0.1.
        self._start_munge()
        self._configure()
        if accounting:
            self._start_accounting()
        self._start("slurmctld", "slurmctld", "-D")
        for node in ("a", "b"):
            self._start(node, "slurmd", "-D", "-N", node)
        wait_for(lambda: self._quietly("sinfo", "-h", "-p", "work", "-o", "%D %T") == "2 idle", pause=0.2)

    def call(self, *command, **options):
        return call(*self.prefix, *command, **options).stdout.strip()

    def queue(self, columns="%i", *filters):
        return self.call("squeue", "--noheader", "--array", "--all", f"--format={columns}", *filters).splitlines()

    def drain(self, seconds=240):
        wait_for(lambda: not self.queue(), seconds, pause=0.3)

    def clear(self):
        for job in self.queue():
            self._quietly("scancel", job)
        self.drain()

    def task_processes(self, out):
        """The Python process of each running task of this experiment."""
        found = []
        for process in psutil.process_iter(["cmdline", "name"]):
            line = process.info["cmdline"] or []
            if (
                "submitit.core._submit" in line
                and "python" in Path(line[0]).name
                and Path(line[-1]).is_relative_to(out)
            ):
                found.append(process)
        return found

    def _quietly(self, *command):
        done = subprocess.run([*self.prefix, *map(str, command)], capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()

    def _start(self, name, *command):
        with (self.home / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                [*self.prefix, *map(str, command)], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self.daemons[name] = process
        return process

    def _start_munge(self):
        key = self.home / "key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        files = {
            "key-file": key,
            "socket": self.home / "munge",
            "pid-file": self.home / "munge.pid",
            "seed-file": self.home / "seed",
        }
        self._start("munged", "munged", "--foreground", *(f"--{name}={path}" for name, path in files.items()))
        wait_for((self.home / "munge").exists)

    def _configure(self):
        home, host = self.home, socket.gethostname().split(".")[0]
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "AuthInfo": f"socket={home}/munge,cred_expire=5",  # A requeued job waits this long.
            "StateSaveLocation": home / "state",
            "SlurmdSpoolDir": home / "spool-%n",
            "SlurmctldPidFile": home / "slurmctld.pid",
            "SlurmdPidFile": home / "%n.pid",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core",
            "SchedulerParameters": "sched_interval=1,bf_interval=1,batch_sched_delay=0",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
            "MaxArraySize": 4,
            "MailProg": "/bin/true",
        }
        if self.accounting:
            settings |= {
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePass": home / "munge",
                "AccountingStorageEnforce": "limits",
            }
        lines = [f"{key}={value}" for key, value in settings.items()]
        for port, node in enumerate("ab", start=7001):
            lines.append(f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=2 RealMemory=32000")
        lines += [
            "PartitionName=work Nodes=a,b Default=YES PriorityTier=1",
            "PartitionName=owners Nodes=a,b PriorityTier=2",
        ]
        (home / "slurm.conf").write_text("\n".join(lines) + "\n")

    def _start_accounting(self):
        home = self.home
        database = "--no-defaults", "--user=root", f"--datadir={home}/database"
        self.call("mariadb-install-db", *database, "--auth-root-authentication-method=normal")
        self._start("mariadbd", "mariadbd", *database, f"--socket={home}/sql", "--bind-address=127.0.0.1")
        wait_for((home / "sql").exists)
        (home / "slurmdbd.conf").touch(0o600)
        (home / "slurmdbd.conf").write_text(
            f"AuthInfo=socket={home}/munge\nDbdHost=localhost\nPidFile={home}/slurmdbd.pid\n"
            "StorageType=accounting_storage/mysql\nStorageHost=127.0.0.1\nStorageUser=root\n"
        )
        self._start("slurmdbd", "slurmdbd", "-D")
        wait_for(lambda: self._quietly("sacctmgr", "--immediate", "add", "cluster", "test") is not None, pause=0.5)


@contextmanager
def cluster(accounting=False):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        home.chmod(0o755)  # munged insists that everyone can reach its socket.
        running = Cluster(home, accounting, stack)
        stack.callback(running.clear)
        yield running

"""The disk under a cache: whether it is on a network, and why it cannot be written."""

import errno
import logging
import os
import shutil
from functools import cache
from pathlib import Path

from openmeta.errors import OpenMetaError

logger = logging.getLogger(__name__)

_NETWORK_TYPES = (
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "9p", "davfs", "webdav", "sshfs", "rclone", "s3fs"),
    *("gcsfuse", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "wekafs"),
)
_NEXT_TO_NOTHING = 2**16


class DiskError(OpenMetaError):
    """The cache cannot be read or written, through no fault of the work in hand."""


def full(folder: Path) -> DiskError:
    return DiskError(f"the disk of {folder} is full; free some space, and the same command goes on from there")


def is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < _NEXT_TO_NOTHING


def refusal(action: str, path: Path, error: OSError) -> DiskError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return full(path)
    return DiskError(f"cannot {action} {path}: {os.strerror(error.errno) if error.errno else error}")


@cache
def warn_if_on_network(folder: Path) -> None:
    import psutil

    mounts = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    is_remote = mount and (mount.fstype.removeprefix("fuse.") in _NETWORK_TYPES or "remote" in mount.opts.split(","))
    if is_remote or folder.drive.startswith("\\\\"):
        logger.warning(
            "%s is on a network disk (%s), where use from two machines at once can corrupt the database; "
            "work in a cache on a local disk, and merge with `openmeta import`",
            folder,
            mount.fstype if mount else "a share",
        )

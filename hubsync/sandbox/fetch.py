"""A script that installs one conda-forge package, with what it needs, into a directory."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(package: str, prefix: Path) -> None:
    downloads = prefix.with_name("downloads")
    records = await solve(
        ["conda-forge"],
        [package],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  {package}: {megabytes:.0f} MB to download", file=sys.stderr, flush=True)
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
    if sys.stderr.isatty():
        print(file=sys.stderr, flush=True)  # The last progress bar does not end its line.


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(fetch(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # Rattler's errors share no base class.
        print(f"  {error}", file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # Rattler's native threads are not joined, so skip the interpreter's shutdown.

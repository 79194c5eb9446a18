# /// script
# requires-python = ">=3.11"
# dependencies = ["py-rattler"]
# ///
"""Install llama.cpp from conda-forge into a folder. Usage: uv run install_llama.py FOLDER"""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(folder):
    machine = VirtualPackage.detect()
    packages = await solve(["conda-forge"], ["llama.cpp ==9222 cpu*"], virtual_packages=machine)
    await install(packages, folder, show_progress=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

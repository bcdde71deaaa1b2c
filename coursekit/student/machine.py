"""`python -m coursekit.student.machine`: says before an install whether the frameworks exist for this computer."""

import platform
import sys

OLDEST_MACOS = 12
INTEL_MAC = (
    "TensorFlow and PyTorch no longer have builds for Macs with an Intel processor, so this cannot be installed here. "
    "Students can use Colab, and staff a Linux machine. If your Mac has Apple silicon, this Python runs under Rosetta: "
    "install one for arm64."
)


def unsupported(oldest_macos: int = OLDEST_MACOS) -> str | None:
    version, _, processor = platform.mac_ver()
    if not version:
        return None
    if processor != "arm64":
        return INTEL_MAC
    if int(version.split(".")[0]) < oldest_macos:
        return f"The frameworks need macOS {oldest_macos} or later, and this is {version}. Update it, or use Colab."
    return None


if __name__ == "__main__":
    sys.exit(unsupported(*map(int, sys.argv[1:])))

"""Sets up .venv if needed, then serves the lab or runs its tests. Needs only the standard library.

python run.py [options of `morphlab serve`]
python run.py test [options of pytest]
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = PROJECT_ROOT / ".venv"
# Holds uv and the downloaded interpreter, so that nothing is installed outside the checkout.
TOOLS_DIRECTORY = PROJECT_ROOT / ".tools"
SCRIPTS_DIRECTORY_NAME = "Scripts" if os.name == "nt" else "bin"
VENV_PYTHON = VENV_DIRECTORY / SCRIPTS_DIRECTORY_NAME / ("python.exe" if os.name == "nt" else "python")
PYTHON_VERSION = (PROJECT_ROOT / ".python-version").read_text().strip()

# The CUDA build of the pinned torch, and what it requires of the card and the driver.
CUDA_BACKEND = "cu132"
MIN_COMPUTE_CAPABILITY = 7.5
MIN_DRIVER_VERSION = 580

Command = list[str | Path]


class SetupError(Exception):
    """A setup step failed. The message names the step."""


def run_command(*command: str | Path) -> None:
    """Run `command` in the project root, showing its output. Raise SetupError if it fails."""
    status = subprocess.run(command, cwd=PROJECT_ROOT, check=False).returncode
    if status:
        raise SetupError(f"`{' '.join(map(str, command))}` exited with status {status}")


def read_output(*command: str | Path) -> str:
    """Return the standard output of `command`, or "" if it is missing, fails or hangs."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def has_required_version(python: Command) -> bool:
    return read_output(*python, "--version").startswith(f"Python {PYTHON_VERSION}.")


def install_uv() -> str | Path:
    """Return the uv on the PATH, or else one that is installed with pip under TOOLS_DIRECTORY."""
    scripts_directory = TOOLS_DIRECTORY / "uv" / SCRIPTS_DIRECTORY_NAME
    if uv := shutil.which("uv") or shutil.which("uv", path=scripts_directory):
        return uv
    run_command(sys.executable, "-m", "venv", scripts_directory.parent)
    run_command(scripts_directory / "python", "-m", "pip", "install", "--quiet", "uv")
    return scripts_directory / "uv"


def install_python_with_uv() -> Command:
    """Download a standalone interpreter, which uv gets from GitHub."""
    directory = TOOLS_DIRECTORY / "python"
    run_command(
        install_uv(), "python", "install", "--install-dir", directory, "--no-bin", "--no-registry", PYTHON_VERSION
    )
    for path in directory.glob("cpython-*/python.exe" if os.name == "nt" else "cpython-*/bin/python3"):
        if has_required_version([path]):
            return [path]
    raise SetupError(f"uv installed no working Python {PYTHON_VERSION} in {directory}")


def install_python_with_conda() -> Command:
    """Install conda-forge's interpreter. This works on a network that reaches package registries but not GitHub."""
    prefix = TOOLS_DIRECTORY / "conda"
    python: Command = [prefix / ("python.exe" if os.name == "nt" else "bin/python")]
    if not has_required_version(python):
        conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
        if not conda:
            raise SetupError("micromamba, mamba and conda are not on the PATH")
        channel = ["--override-channels", "--channel", "conda-forge"]
        run_command(conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, f"python={PYTHON_VERSION}")
    return python


def obtain_python() -> Command:
    """Return a command that runs the Python of .python-version: onnxruntime has no build for a newer one."""
    launcher: Command = ["py", f"-{PYTHON_VERSION}"] if os.name == "nt" else [f"python{PYTHON_VERSION}"]
    candidates: list[Command] = [[sys.executable], launcher]
    for candidate in candidates:
        if has_required_version(candidate):
            return candidate
    failures = []
    for tool, install_python in (("uv", install_python_with_uv), ("conda-forge", install_python_with_conda)):
        print(f"Installing Python {PYTHON_VERSION} in {TOOLS_DIRECTORY} with {tool}.", flush=True)
        try:
            return install_python()
        except SetupError as error:
            failures.append(str(error))
    raise SetupError(f"morphlab needs Python {PYTHON_VERSION}, which could not be installed: {'; '.join(failures)}")


def has_usable_gpu() -> bool:
    """Return whether torch's CUDA build can use one of the NVIDIA cards. Print the reason for each that it cannot."""
    cards = read_output("nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")
    for card in cards.splitlines():
        try:
            _, capability, driver = card.rsplit(", ", 2)
            if float(capability) >= MIN_COMPUTE_CAPABILITY and int(driver.split(".")[0]) >= MIN_DRIVER_VERSION:
                return True
        except ValueError:
            pass  # nvidia-smi prints [N/A] for a value that it cannot read.
        print(
            f"Not using the GPU ({card}): torch needs compute capability {MIN_COMPUTE_CAPABILITY} "
            f"and driver {MIN_DRIVER_VERSION} or later.",
            flush=True,
        )
    return False


def select_torch_backend(platform: str, use_cuda: bool) -> str | None:
    """Return uv's name for the torch build to install, or None if the default wheel is that build.

    The default wheel is the CUDA build on Linux and the CPU build on Windows. macOS has only one build.
    """
    if platform == "linux" and not use_cuda:
        return "cpu"
    if platform == "win32" and use_cuda:
        return CUDA_BACKEND
    return None


def install_torch(backend: str) -> None:
    """Install torch from PyTorch's own index. If that fails, pip later installs the default wheel."""
    requirements = [
        line for line in (PROJECT_ROOT / "requirements.txt").read_text().split() if line.startswith("torch")
    ]
    try:
        options: Command = ["--python", VENV_PYTHON, "--torch-backend", backend, "--no-deps"]
        run_command(install_uv(), "pip", "install", *options, *requirements)
    except SetupError:
        print(f"torch's {backend} build could not be downloaded. Using the default build, on the CPU.", flush=True)


def install_package(for_tests: bool) -> None:
    """Create .venv and install this package in it, unless it is installed with the current requirements."""
    inputs = [(PROJECT_ROOT / name).read_bytes() for name in (".python-version", "requirements.txt", "pyproject.toml")]
    digest = hashlib.sha256(b"".join(inputs) + bytes(PROJECT_ROOT)).hexdigest()
    stamp_path, stamp = VENV_DIRECTORY / "morphlab-installed", digest + "[dev]" * for_tests
    if VENV_PYTHON.exists() and stamp_path.exists() and stamp_path.read_text() in (stamp, digest + "[dev]"):
        return
    print("Setting up .venv. The first time, this downloads PyTorch and takes a few minutes.", flush=True)
    if not has_required_version([VENV_PYTHON]):
        run_command(*obtain_python(), "-m", "venv", "--clear", VENV_DIRECTORY)
    elif not shutil.which("pip", path=VENV_PYTHON.parent):
        run_command(VENV_PYTHON, "-m", "ensurepip", "--default-pip")
    use_cuda = has_usable_gpu()
    if backend := select_torch_backend(sys.platform, use_cuda):
        install_torch(backend)
    extras = ",".join(["insightface", *["cuda"] * use_cuda, *["dev"] * for_tests])
    run_command(VENV_PYTHON, "-m", "pip", "install", "--no-warn-conflicts", "--editable", f".[{extras}]")
    run_command(VENV_PYTHON, "-m", "pip", "install", "--no-deps", "--group", "insightface")
    stamp_path.write_text(stamp)


def find_browser() -> str | None:
    """Return the browser for the tests, or None for Playwright's own. The headless shell starts faster."""
    return os.environ.get("MORPHLAB_BROWSER") or shutil.which("chromium-headless-shell") or shutil.which("chromium")


def install_browser() -> None:
    if find_browser():
        return
    # As root on Debian, as in a container, the system package also installs the browser's shared libraries.
    if sys.platform == "linux" and os.geteuid() == 0 and "ID=debian" in Path("/etc/os-release").read_text().split():
        run_command("apt-get", "update")
        run_command("apt-get", "install", "--yes", "--no-install-recommends", "chromium-headless-shell")
    else:
        run_command(VENV_PYTHON, "-m", "playwright", "install", "chromium")


def main(arguments: list[str]) -> int:
    is_test = arguments[:1] == ["test"]
    try:
        install_package(for_tests=is_test)
        if is_test:
            install_browser()
    except SetupError as error:
        sys.exit(f"Setup failed: {error}. Run this again to retry.")
    if is_test:
        return subprocess.run([VENV_PYTHON, "-m", "pytest", *arguments[1:]], cwd=PROJECT_ROOT, check=False).returncode
    command = [str(VENV_PYTHON), str(PROJECT_ROOT / "app.py"), *arguments]
    if os.name != "nt":
        # exec replaces this process, so the server receives the signals that are sent to it.
        os.execv(VENV_PYTHON, command)
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

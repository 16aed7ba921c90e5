# Sourced by the other scripts: installs the system packages that are missing, or names them.

have() {
    command -v "$1" >/dev/null 2>&1
}

# install_packages PURPOSE PACKAGE...
install_packages() {
    purpose=$1
    shift
    echo "Installing $*, for $purpose." >&2
    as_root=
    if [ "$(id -u)" != 0 ]; then
        as_root=sudo
    fi
    if have apt-get && { [ -z "$as_root" ] || have sudo; } &&
        $as_root apt-get update -qq >&2 &&
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2; then
        return
    fi
    echo "error: cannot install packages here. Install these, as Debian and Ubuntu name them, and run this again: $*" >&2
    exit 1
}

# unpack_package PURPOSE PACKAGE FOLDER: gets a package's files, and none of those that it depends on.
unpack_package() {
    echo "Unpacking $2 in $3, for $1." >&2
    mkdir -p "$3/lists/partial"
    lists="-oDir::State::Lists=$3/lists"
    if have apt-get && apt-get "$lists" update -qq >&2 && (cd "$3" && apt-get "$lists" download -qq "$2" >&2); then
        dpkg-deb -x "$3/$2"_*.deb "$3"
        rm -r "$3/lists" "$3/$2"_*.deb
        return
    fi
    echo "error: cannot download packages here. Unpack Debian's $2 in $3, and run this again." >&2
    exit 1
}

need_compilers() {
    if ! have cargo && [ -x "$HOME/.cargo/bin/cargo" ]; then
        PATH=$HOME/.cargo/bin:$PATH
    fi
    if ! have cargo; then
        echo "error: Rust is missing. Install 1.90 or later from https://rustup.rs, and run this again." >&2
        exit 1
    fi
    have cc || install_packages "linking" gcc libc6-dev
}

install_pocl() {
    install_packages "an OpenCL device on the CPU" pocl-opencl-icd ocl-icd-libopencl1
}

# The package may also start a service of its own, which the tests do not use.
install_cluster_server() {
    install_packages "a cluster on loopback" redis-server
}

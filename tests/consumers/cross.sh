#!/usr/bin/env bash
# Builds for musl and for aarch64, and runs the programs that need no test framework.
source "$(dirname "$0")/common.sh"

# check NAME COMPILER ARCHIVER [EMULATOR...]
check() {
    local name=$1 compiler=$2 archiver=$3 emulator=("${@:4}")
    for platform in linux posix; do
        local build=$scratch/$name-$platform
        local settings=(BUILD="$build" CC="$compiler" AR="$archiver"
            CFLAGS='-O2 -Werror' PLATFORM="$platform" PKG_CONFIG=false)
        install_checkout "${settings[@]}"
        for kind in shared static; do
            for program in tour hand_overs; do
                with_tpool "$kind" "$compiler" -O2 "${strict[@]}" "$here/$program.c" -o "$program"
                run "${emulator[@]}" "./$program"
            done
        done
        quietly make_checkout "${settings[@]}" all "$build/tests/stress"
        run "${emulator[@]}" "$build/tests/stress" 1 8
        passed "$name, $platform layer: consumers, shared and static, and the stress test"
    done
}

check musl musl-gcc ar
check aarch64 aarch64-linux-gnu-gcc aarch64-linux-gnu-ar qemu-aarch64 -L /usr/aarch64-linux-gnu

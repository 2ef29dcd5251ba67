#!/usr/bin/env bash
# Promise 28: ThreadSanitizer sees the order that the installed, uninstrumented library gives, and
# still reports a program's real races.
source "$(dirname "$0")/common.sh"

export TSAN_OPTIONS=halt_on_error=1

for platform in linux posix; do
    install_checkout PLATFORM="$platform" BUILD="$scratch/$platform"
    [[ $(nm prefix/lib/libtpool.a) != *__tsan_func_entry* ]] || fail "the library is instrumented"
    for compiler in gcc clang; do
        for library in libtpool.so libtpool.a; do
            for program in tour hand_overs races; do
                "$compiler" -O1 -g -fsanitize=thread -pthread "${strict[@]}" -Iprefix/include \
                    "$here/$program.c" "prefix/lib/$library" -o "$program"
            done
            run ./tour
            run ./hand_overs
            for race in two-tasks after-submit; do
                refused "Location is global 'contested'" timeout 120 ./races "$race"
            done
            passed "$platform, $compiler, $library: no false report, and real races are reported"
        done
    done
done
